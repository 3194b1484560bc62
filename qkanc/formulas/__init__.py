"""Short closed formulas for a table: KANs whose every curve has a name."""
