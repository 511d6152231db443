# Figure 6's world, reconstructed: a long paid path, a short bare one.
environment:
  name: grid
  moves: compass
  map: |
    G..>0000G
algorithm: value-iteration
gamma: 0.9
reward: {goal: 100, gate: 1}
checkpoints: [1, 2, 3, 5]
