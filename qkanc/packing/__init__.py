"""A network as one table of packed integers: what the integer C reads, and a budget counts."""
