"""The results in Zhai, Baek, Zhou, Jiao and Ma (2021), arXiv 2107.03961."""

# Table 1: win % over 10 runs of 100 games. By setting: (food, survive, a value per checkpoint).
TABLE_1_RUNS = 10
TABLE_1 = {
    "1": (0, 0, (0.0, 0.1, 0.1, 0.6, 89.5, 93.7, 96.0)),
    "2": (1, 0, (0.0, 0.5, 33.0, 78.0, 92.6, 97.8, 98.4)),
    "3": (10, 0, (0.0, 0.1, 57.8, 93.6, 95.7, 97.0, 97.9)),
    "4": (1, 1, (0.0, 0.0, 1.9, 2.5, 2.2, 7.7, 12.9)),
}

# Tables 4 and 5 have 100 runs, each evaluated once.
RUNS = 100

# Table 4: wins at each checkpoint.
TABLE_4 = {
    "maze sparse": (6, 7, 6, 10),
    "maze intermediate": (59, 82, 95, 100),
    "3door sparse": (3, 10, 43, 74),
    "3door intermediate": (90, 100, 100, 100),
}

# Table 5, by goal reward and checkpoint: wins, then the mean and deviation of the intermediate
# reward, then of the steps.
TABLE_5 = {
    10: (
        (64, 11.28, 2.08, 95.52, 82.58),
        (99, 11.2, 2.03, 24.71, 18.10),
        (100, 11.1, 1.93, 22.65, 3.40),
        (100, 11.18, 1.80, 22.85, 3.24),
        (100, 11.64, 1.42, 23.36, 2.62),
        (100, 12.0, 0.0, 24.0, 0.0),
    ),
    1000: (
        (71, 11.12, 2.30, 84.39, 79.48),
        (100, 11.06, 1.99, 22.53, 3.56),
        (100, 10.14, 2.60, 20.88, 4.70),
        (100, 9.24, 2.85, 19.39, 5.54),
        (100, 5.52, 1.10, 12.95, 1.64),
        (100, 4.46, 0.84, 12.23, 0.42),
    ),
}
