"""Pacman, under the rules of Berkeley CS188."""
