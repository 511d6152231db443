# Value iteration to convergence on a slippery ledge, evaluated exactly.
environment:
  name: grid
  map: |
    #########
    #.......#
    #.......#
    #>~~~~~G#
    #########
  moves: compass
  slip: 0.1
algorithm: value-iteration        # with no checkpoints, it runs to convergence
evaluation: {episodes: 10, exact: true}   # exact: also compute what the rollouts estimate
settings:
  goal-only: {reward: {goal: 10}}
  afraid-of-lava: {reward: {goal: 10, lava: -20}}
  in-a-hurry: {reward: {goal: 10, step: -3}}   # so costly that lava is the better way out
