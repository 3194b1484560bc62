"""Circuit synthesis, with no search: a place to start from, and a last resort."""
