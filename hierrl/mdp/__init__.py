"""Finite MDPs whose transitions carry events: the model, its compilers and its algorithms."""
