# Q-learning against SARSA on the cliff (Sutton and Barto, Example 6.6).
# Q-learning finds the path along the edge, but earns less than SARSA while it learns, since it
# falls off as it explores. See the online return.
environment:
  name: gymnasium
  id: CliffWalking-v1
  max_steps: 100000               # the book has no time limit
algorithm: {name: q-learning, alpha: 0.5, epsilon: 0.1}
gamma: 1
checkpoints: [100, 200, 300, 400, 500]
evaluation: {max_steps: 100}
runs: 1000
settings:
  q-learning: {}
  sarsa: {algorithm: {name: sarsa, alpha: 0.5, epsilon: 0.1}}
  expected-sarsa: {algorithm: {name: expected-sarsa, alpha: 0.5, epsilon: 0.1}}
