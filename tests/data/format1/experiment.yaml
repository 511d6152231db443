environment: {name: 3door, max_states: 5000000}
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8, initial_q: 0.0}
gamma: 0.9
shaping: null
checkpoints: [40, 160]
runs: 3
seed: 0
evaluation: {episodes: 1, max_steps: 200, exact: false}
target_win_rate: 0.9
reward: {}
settings:
  sparse:
    reward: {goal: 10.0}
  intermediate:
    reward: {goal: 10.0, key: 2.0, door: 2.0}
sweep:
  ratios: [1.0, 20.0]
