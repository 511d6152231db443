# Q-learning on a map of your own: a starting point to edit.
#
#   #  wall      .  floor    G  goal    > v < ^  start and heading
#   o  ball      a-f  key    A-F  its door       ~  lava
#   *  bonus     0-3  one-way gate: east, south, west, north
environment:
  name: grid
  map: |                          # or map_file: my-map.txt, relative to this file
    #########
    #>..#..G#
    #.#.#.~.#
    #a#.A...#
    #...#.o.#
    #########
  moves: turn                     # or compass: four moves, and bumping picks up and opens
  slip: 0                         # chance that a random action replaces the chosen one
reward: {goal: 10, lava: -1}
checkpoints: [50, 100, 200, 400, 800, 1600, 3200]
settings:
  sparse: {}
  intermediate: {reward: {key: 2, door: 2, ball: 1}}
