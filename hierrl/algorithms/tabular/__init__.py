"""One learning loop over a table of Q-values, and the parts that are compiled into it."""
