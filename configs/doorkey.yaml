# MiniGrid's DoorKey: a reward that is farmed, and its repair.
environment:
  name: gymnasium
  id: MiniGrid-DoorKey-5x5-v0     # or my_module:MyWorld-v0
  layout_seed: 0                  # hierrl studies one layout at a time
reward: {goal: 10}
checkpoints: [10, 20, 30, 40, 60, 80, 120, 160]
settings:
  sparse: {}
  naive: {reward: {key: 2, door: 2}}   # a key can be dropped, and picked up again
  once: {reward: {key: {amount: 2, once: true}, door: {amount: 2, once: true}}}
