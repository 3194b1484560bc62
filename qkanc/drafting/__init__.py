"""What `qkanc init` does: look at a table, and write a first model file for it."""
