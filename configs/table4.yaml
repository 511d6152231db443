# What `hierrl table 4` runs: the maze and 3door.
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8}
gamma: 0.9
reward: {goal: 10}
runs: 100
evaluation: {episodes: 1, max_steps: 200}
settings:
  maze sparse: {environment: maze-plain, checkpoints: &maze [18, 24, 30, 36]}
  maze intermediate: {environment: maze, checkpoints: *maze, reward: {ball: 1}}
  3door sparse: {environment: 3door, checkpoints: &door [40, 80, 120, 160]}
  3door intermediate: {environment: 3door, checkpoints: *door, reward: {key: 2, door: 2}}
