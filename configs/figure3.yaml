# Figure 3's world, reconstructed: the goal reward alone.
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
reward: {goal: 10}
checkpoints: [1, 2, 3, 4, 5, 6, 7, 8]
