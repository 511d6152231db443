# Gymnasium's FrozenLake, imported with its slippery ice.
environment:
  name: gymnasium
  id: FrozenLake-v1
  options: {is_slippery: true}    # passed to gymnasium.make
gamma: 0.99
reward: {native: 1}               # scales the environment's own reward
checkpoints: [250, 500, 1000, 2000, 4000, 8000]
evaluation: {episodes: 10, exact: true}
target_win_rate: 0.5
settings:
  q-learning: {}
  rmax: {algorithm: {name: rmax, m: 100}}
