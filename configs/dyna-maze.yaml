# The Dyna maze (Sutton and Barto, Example 8.1): the more it plans, the fewer episodes it needs.
environment:
  name: grid
  moves: compass
  max_steps: 100000               # the book has no time limit
  map: |
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
algorithm: {name: dyna-q, alpha: 0.1, epsilon: 0.1}
gamma: 0.95
reward: {goal: 1}
checkpoints: [1, 2, 3, 4, 5, 9, 10, 20, 40, 50]
evaluation: {max_steps: 100}
runs: 500
settings:
  no planning: {algorithm: {planning_steps: 0}}
  5 steps: {algorithm: {planning_steps: 5}}
  50 steps: {algorithm: {planning_steps: 50}}
