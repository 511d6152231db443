"""Planning jobs, running them, storing what they find, and summing it up."""
