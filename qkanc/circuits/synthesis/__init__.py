"""Circuits that are worked out, not searched for: a place to start from, and a last resort."""
