"""Small BQMs, and their ground states by brute force."""

import dimod


def dense(size, seed=0, vartype="BINARY"):
    labels = [f"v{index}" for index in reversed(range(size))]
    spins = dimod.generators.uniform((labels, _pairs(labels)), "SPIN", -1, 1, seed=seed)
    return spins.change_vartype(vartype, inplace=False)


def _pairs(labels):
    return [(a, b) for index, a in enumerate(labels) for b in labels[:index]]


def ground(bqm):
    return dimod.ExactSolver().sample(bqm).first.energy


def solve(sampler, *bqms, seed=1):
    """The samples of one job, and the connection's figures."""
    with sampler.connect() as connection:
        return connection.sample(bqms, seed), connection.usage()
