"""D-Wave's annealers and hybrid solver, and a simulated annealer that needs no account."""
