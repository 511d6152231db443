# Value iteration on maze-plain, sweep by sweep.
environment: maze-plain
algorithm: value-iteration
reward: {goal: 10}
checkpoints: [1, 10, 19, 20]   # sweeps. Leave this out to run to convergence
runs: 100                         # the plan is always the same; runs only break its ties anew
settings:
  sparse: {}
  shaped: {shaping: {potential: distance}}
