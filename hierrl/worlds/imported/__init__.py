"""Worlds imported from Gymnasium: toy-text tables, and MiniGrid by its own `step`."""
