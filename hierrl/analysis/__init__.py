"""Exact answers about a reward: its structure, the theorems, breakpoints, farming, repairs."""
