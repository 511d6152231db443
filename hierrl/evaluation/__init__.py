"""One evaluator for every policy: rollouts, certain success, and exact expectations."""
