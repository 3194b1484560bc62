"""Compile Kolmogorov-Arnold networks to binary quadratic models, and train them."""
