"""Any finite Gymnasium environment, imported by running a private copy of it in every state.

`stack` prepares the wrappers, and `slots` saves and restores their attributes. `probe` finds the
outcomes of one action, using `tracers` to prove that a counter or a log decides nothing.
`importer` searches with it, and `lockstep` checks the result against real episodes.
"""
