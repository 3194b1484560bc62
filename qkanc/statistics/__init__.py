"""Sums over rows from which a squared error follows, so that the rows need not be kept."""
