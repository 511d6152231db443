# The Office's coffee task as its reference code pays it: the last stage pays for a plant too.
environment: office
algorithm: {name: crm, alpha: 0.5, epsilon: 0.1, initial_q: 2}
checkpoint_unit: steps
checkpoints: [5000, 10000, 15000, 20000, 25000, 30000, 40000]
runs: 30
machine:
  start: empty
  edges:
    - [empty, lose, plant]
    - [empty, carrying, coffee]
    - [carrying, lose, plant, 1]
    - [carrying, win, office, 1]
