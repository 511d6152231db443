# Q-learning on the maze without balls, with and without shaping.
environment: maze-plain           # the algorithm, gamma and reward keep their defaults
checkpoints: [10, 20, 40, 80, 160, 320]
settings:
  sparse: {}
  # A potential never changes the optimal path, and cannot be farmed.
  shaped: {shaping: {potential: distance, scale: 1}}
