# The four tasks of the Office, as reward machines, learnt with CRM.
environment: office
algorithm: {name: crm, alpha: 0.5, epsilon: 0.1, initial_q: 2}
checkpoint_unit: steps
checkpoints: [5000, 10000, 15000, 20000, 25000, 30000, 40000]
runs: 30
settings:
  coffee:
    machine:
      start: empty
      edges:                          # from, to, formula over events, reward
        - [any, lose, plant]
        - [empty, carrying, coffee]
        - [carrying, win, office, 1]
  mail:
    machine:
      start: empty
      edges:
        - [any, lose, plant]
        - [empty, carrying, mail]
        - [carrying, win, office, 1]
  coffee and mail:
    machine:
      start: empty
      edges:
        - [any, lose, plant]
        - [empty, with coffee, coffee]
        - [empty, with mail, mail]
        - [with coffee, with both, mail]
        - [with mail, with both, coffee]
        - [with both, win, office, 1]
  patrol:
    machine:
      start: to a
      edges:
        - [any, lose, plant]
        - [to a, to b, a]
        - [to b, to c, b]
        - [to c, to d, c]
        - [to d, win, d, 1]
