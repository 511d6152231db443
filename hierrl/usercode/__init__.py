"""Running users' Python code: finding it, keeping it apart, listing its draws, naming its lines."""
