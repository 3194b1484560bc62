"""The qkanc command."""
