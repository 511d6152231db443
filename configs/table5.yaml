# What `hierrl table 5` runs: 4door with a goal reward of 10 or 1000.
environment: 4door
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8}
gamma: 0.9
reward: {key: 2, door: 2}
checkpoints: [50, 150, 350, 750, 1550, 3150]
runs: 100
evaluation: {episodes: 1, max_steps: 200}   # the paper's caption says 324; its figures say 200
settings:
  goal 10: {reward: {goal: 10}}
  goal 1000: {reward: {goal: 1000}}
