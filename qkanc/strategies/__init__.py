"""How a solver is set to work on a model: `lattice`, `direct` and `stepwise`."""
