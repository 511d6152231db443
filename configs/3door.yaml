# Q-learning on 3door, sparse against intermediate rewards (Table 4).
#
# Only `environment` is required. docs/configs.md lists every key and its default.
environment: 3door                # a bare name stands for {name: 3door}
algorithm: {name: q-learning, alpha: 0.1, epsilon: 0.8}   # epsilon: chance of a random action
gamma: 0.9
reward: {goal: 10}                # event: amount. Events that are not named pay 0
checkpoints: [40, 80, 120, 160]   # evaluate after this many training episodes
runs: 100                         # independent learners per setting
seed: 0
evaluation: {episodes: 1, max_steps: 200}
settings:                         # each is merged over the keys above
  sparse: {}                      # the first is the baseline for speed-ups
  intermediate: {reward: {key: 2, door: 2}}
