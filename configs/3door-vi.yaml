# Value iteration on 3door, sweep by sweep.
environment: 3door
algorithm: value-iteration
reward: {goal: 10}
checkpoints: [7, 8, 10, 13, 16, 20]   # sweeps. Leave this out to run to convergence
runs: 100                         # the plan is always the same; runs only break its ties anew
settings:
  sparse: {}
  intermediate: {reward: {key: 2, door: 2}}
