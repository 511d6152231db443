# Value iteration on maze, sweep by sweep.
environment: maze
algorithm: value-iteration
reward: {goal: 10}
checkpoints: [6, 7, 12, 23, 24]   # sweeps. Leave this out to run to convergence
runs: 100                         # the plan is always the same; runs only break its ties anew
settings:
  sparse: {}
  intermediate: {reward: {ball: 1}}
