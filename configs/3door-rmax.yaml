# Q-learning against Rmax on 3door: only the first gains from subgoals.
environment: 3door
reward: {goal: 10}
checkpoints: [20, 40, 60, 80, 100, 120, 160, 240, 320]
evaluation: {max_steps: 200}
settings:
  q sparse: {algorithm: q-learning}
  q intermediate: {algorithm: q-learning, reward: &subgoals {key: 2, door: 2}}
  # m: tries until a pair is known. replan: at once, or (the lecture's way) after each episode.
  rmax sparse: {algorithm: &rmax {name: rmax, m: 1, replan: known}}
  rmax intermediate: {algorithm: *rmax, reward: *subgoals}
