"""Searches for stabiliser states, which take the target apart by two-qubit gates."""
