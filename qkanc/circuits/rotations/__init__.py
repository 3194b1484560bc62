"""Searches that choose two-qubit gates, and fit the angles of rotations around them."""
