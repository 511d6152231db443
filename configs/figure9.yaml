# What `hierrl figure 9` runs: the deep learners on 4door, goal 10 or 1000.
environment: 4door
gamma: 0.9
reward: {goal: 10, key: 2, door: 2}
checkpoints: [500, 1000, 1500, 2000, 2500]
runs: 10
evaluation: {episodes: 10}
settings:
  4door dqn goal-10: &dqn {algorithm: dqn, gamma: 0.8, checkpoints: [2000, 4000, 6000, 8000, 10000]}
  4door dqn goal-1000: {<<: *dqn, reward: {goal: 1000}}
  4door a2c goal-10: {algorithm: a2c}
  4door a2c goal-1000: {algorithm: a2c, reward: {goal: 1000}}
  4door ppo goal-10: {algorithm: ppo}
  4door ppo goal-1000: {algorithm: ppo, reward: {goal: 1000}}
