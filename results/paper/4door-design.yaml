environment: {name: 4door, max_states: 5000000}
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8, initial_q: 0.0, checkpoint_unit: episodes}
gamma: 0.9
reward:
  goal: 10.0
  key/d: 0.1
  door/D: 0.22
  cell_1_6: {amount: 0.046, once: true}
  cell_7_6: {amount: 1.0, once: true}
  step: -0.001
events:
  cell_1_6: {cells: [[1, 6]]}
  cell_7_6: {cells: [[7, 6]]}
machine: null
shaping: null
baseline: {goal: 10.0}
checkpoints: [25, 50, 75, 100, 150, 350, 750, 1550, 3150]
runs: 100
seed: 0
evaluation: {episodes: 1, max_steps: 200, exact: false}
target_win_rate: 0.9
settings:
  sparse: {}
  intermediate: {}
