"""A problem for another machine: BQM files, listings and D-Wave job bundles."""

# For each stage that a build can write, the end of its file's name.
ENDINGS = {
    "ir": "ir",
    "hubo": "hubo",
    "llvm": "ll",
    "bqm": "bqm",
    "qubo": "qubo",
    "job": "job",
    "torch": "torch.py",
}
