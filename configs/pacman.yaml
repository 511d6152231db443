# Q-learning on the paper's Pacman board, with and without food rewards.
environment:
  name: pacman                    # add layout_file: board.lay for a CS188 board
  ghost: directional              # or random
  state: markov                   # or cs188, as in Table 1
algorithm: {name: q-learning, alpha: 0.2, epsilon: 0.05}
gamma: 0.8
reward: {goal: 10, lose: -10}
checkpoints: [100, 250, 500, 750, 1000, 1500, 2000, 2500]
evaluation: {episodes: 100}
settings:
  sparse: {}
  intermediate: {reward: {food: 1}}
