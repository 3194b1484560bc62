"""Searches for stabiliser states, which disentangle the target by two-qubit gates."""
