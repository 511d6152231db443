# Why row (4) of Table 1 fails, though its reward is not farmed.
environment: pacman
algorithm: {name: q-learning, alpha: 0.2, epsilon: 0.05}
gamma: 0.8
reward: {goal: 10, lose: -10, food: 1, survive: 1}
checkpoints: [500, 1000, 1500, 2000, 2500]
evaluation: {episodes: 100}
settings:
  # The score is in the key. While survival pays, that makes every step a new state.
  as-published: {environment: {state: cs188}}
  markov: {environment: {state: markov}}
  # Surviving for ever is worth 1 / (1 - 0.8) = 5, so Q = 0 puts the learner off new actions.
  optimistic: {environment: {state: markov}, algorithm: {initial_q: 5}}
