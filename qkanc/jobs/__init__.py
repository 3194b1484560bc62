"""A problem for another machine: BQM files, listings, D-Wave job bundles, and the way back."""

# For each stage that a build can write, the end of its file's name.
ENDINGS = {
    "ir": "ir",
    "hubo": "hubo",
    "llvm": "ll",
    "bqm": "bqm",
    "qubo": "qubo",
    "lp": "lp",
    "ising": "ising.json",
    "pauli": "pauli.json",
    "job": "job",
    "torch": "torch.py",
}
