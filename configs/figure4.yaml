# Figure 4's world, reconstructed: two one-way cells that pay.
environment:
  name: grid
  moves: compass
  map: |
    v####
    ..0..
    ####1
    ###G.
algorithm: value-iteration
gamma: 0.9
reward: {goal: 10, gate: 1}
checkpoints: [1, 2, 3, 4, 5, 6, 7, 8]
