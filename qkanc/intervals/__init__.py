"""Prediction intervals: held-out errors, and what a model keeps of them."""
