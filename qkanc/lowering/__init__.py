"""From a network and its statistics to binary quadratic models."""
