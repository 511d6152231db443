# What `hierrl table 1` runs: Pacman under four rewards.
environment: {name: pacman, state: cs188}   # the Q-table's key also holds heading and score
algorithm: {name: q-learning, alpha: 0.2, epsilon: 0.05}
gamma: 0.8
reward: {goal: 10, lose: -10}
checkpoints: [0, 100, 500, 1000, 1500, 2000, 2500]
runs: 500                         # the paper has 10, which is too few to test it against
evaluation: {episodes: 100}
settings:
  1: {}
  2: {reward: {food: 1}}
  3: {reward: {food: 10}}
  4: {reward: {food: 1, survive: 1}}
