"""Circuit search."""
