# What `hierrl figure 8` runs: the deep learners on the maze and 3door.
gamma: 0.9
reward: {goal: 10}
checkpoints: [100, 200, 300, 400, 500]
runs: 10
evaluation: {episodes: 10}
settings:
  maze dqn sparse:
    {environment: maze-plain, algorithm: dqn, checkpoints: &dqn [2000, 4000, 6000, 8000, 10000]}
  maze dqn intermediate: {environment: maze, algorithm: dqn, checkpoints: *dqn, reward: {ball: 1}}
  maze a2c sparse: {environment: maze-plain, algorithm: a2c}
  maze a2c intermediate: {environment: maze, algorithm: a2c, reward: {ball: 1}}
  maze ppo sparse: {environment: maze-plain, algorithm: ppo}
  maze ppo intermediate: {environment: maze, algorithm: ppo, reward: {ball: 1}}
  3door dqn sparse: {environment: 3door, algorithm: dqn, checkpoints: *dqn}
  3door dqn intermediate:
    {environment: 3door, algorithm: dqn, checkpoints: *dqn, reward: &subgoals {key: 2, door: 2}}
  3door a2c sparse: {environment: 3door, algorithm: a2c}
  3door a2c intermediate: {environment: 3door, algorithm: a2c, reward: *subgoals}
  3door ppo sparse: {environment: 3door, algorithm: ppo}
  3door ppo intermediate: {environment: 3door, algorithm: ppo, reward: *subgoals}
