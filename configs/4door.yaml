# Q-learning on 4door, where the subgoal rewards bend the path.
#
# Try `hierrl audit 4door`, and `hierrl sweep`, which varies the goal reward.
environment: 4door
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8}
gamma: 0.9
reward: {goal: 10}
checkpoints: [25, 50, 75, 100, 150, 350, 750, 1550, 3150]
runs: 100
evaluation: {episodes: 1, max_steps: 200}
target_win_rate: 0.9              # speed-ups compare the episodes needed to win this often
settings:
  sparse: {}
  intermediate: {reward: {key: 2, door: 2}}
