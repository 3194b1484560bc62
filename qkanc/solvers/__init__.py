"""The solvers that a model file can name, and the contract that samplers meet."""
