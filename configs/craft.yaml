# Map 0 of Craft (Toro Icarte and others), read through a legend, with two of its tasks.
environment:
  name: grid
  moves: compass
  max_steps: 1000
  legend:
    {X: wall, " ": floor, A: start, a: wood, b: toolshed, c: workbench, d: grass, e: factory,
     f: iron, g: gold, h: gem}
  map: |
    XXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXX
    X                                       X
    X                                       X
    X                c                      X
    X                                       X
    X            h        f                 X
    X                         d             X
    X                      d                X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X         h          g                  X
    X   f                              f    X
    X                                       X
    X        d                              X
    X      d            A                   X
    X                                       X
    X                                       X
    X                                       X
    X                                       X
    X                          b            X
    X                   b                   X
    X                                       X
    X                    f                  X
    X                                 d     X
    X                                       X
    X                      c            a   X
    X                     f                 X
    X        a                      e       X
    X                                       X
    X                                       X
    Xa                             a        X
    X              g                        X
    X             e                         X
    X         a                             X
    XXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXX
algorithm: {name: crm, alpha: 0.5, epsilon: 0.1, initial_q: 2}
checkpoint_unit: steps
checkpoints: [200000, 400000, 600000, 800000, 1000000]
runs: 10
settings:
  plank:
    machine:
      edges:
        - [empty, with wood, wood]
        - [with wood, win, toolshed, 1]
  bridge:
    machine:
      edges:
        - [empty, with wood, wood]
        - [empty, with iron, iron]
        - [with wood, with both, iron]
        - [with iron, with both, wood]
        - [with both, win, factory, 1]
