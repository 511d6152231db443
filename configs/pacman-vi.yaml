# The optimal Pacman policy under each of Table 1's rewards: all four win.
environment: pacman
algorithm: value-iteration
gamma: 0.8
reward: {goal: 10, lose: -10}
runs: 10
evaluation: {episodes: 100, exact: true}
settings:
  1: {}
  2: {reward: {food: 1}}
  3: {reward: {food: 10}}
  4: {reward: {food: 1, survive: 1}}
