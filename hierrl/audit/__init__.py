"""Answers about a reward: its path, its farming, its speed, and its repairs."""
