"""Searches that place one fixed gate at a time."""
