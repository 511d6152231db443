# PPO on 3door, sparse against intermediate rewards (needs `deep`).
environment: 3door
algorithm: {name: ppo, learning_rate: 0.001}   # or a2c, or dqn; the defaults are the paper's
reward: {goal: 10}
checkpoints: [100, 200, 300, 400, 500]   # episodes, summed over the actors
runs: 4
evaluation: {episodes: 10}
settings:
  sparse: {}
  intermediate: {reward: {key: 2, door: 2}}
