"""Counted sweeps of value iteration, for the paper; and the converged solver, for all else."""
