# Value iteration on 4door, sweep by sweep.
environment: 4door
algorithm: value-iteration
reward: {goal: 10}
checkpoints: [7, 8, 11, 12, 22]   # sweeps. Leave this out to run to convergence
runs: 100                         # the plan is always the same; runs only break its ties anew
settings:
  sparse: {}
  intermediate: {reward: {key: 2, door: 2}}
