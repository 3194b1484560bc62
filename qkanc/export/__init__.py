"""A trained model in another language: C, Python, PyTorch, SymPy or LaTeX."""
