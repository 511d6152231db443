# Q-learning on the maze, without and with its balls (Table 4).
environment: maze
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8}
reward: {goal: 10}
checkpoints: [18, 24, 30, 36]
evaluation: {max_steps: 200}      # the world's own limit, 196, is smaller and so applies
settings:
  sparse: {environment: maze-plain}   # a setting may change any key, even the world
  intermediate: {reward: {ball: 1}}
