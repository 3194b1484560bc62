"""The lattice solver and the samplers."""
