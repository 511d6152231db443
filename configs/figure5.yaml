# Figure 5's world, reconstructed: a reward that repeats.
environment:
  name: grid
  moves: compass
  map: |
    .>*
    ...
    G..
algorithm: value-iteration
gamma: 0.9
reward: {goal: 10, bonus: 100}
checkpoints: [1, 2, 3, 100]
