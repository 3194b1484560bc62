"""Small BQMs with their ground states by brute force, and two models for samplers."""

import dimod

FOUR_BIT_REG3 = """
import std.datasets
data { train = reg3(5000); test = reg3_grid(30) }
model {
    inputs x in [0, 1], y in [0, 1]
    outputs z
    layer 2 -> 1 { curve = bezier(2); encoding = binary(4, range = [0, 1]) }
    layer 1 -> 1 { curve = bezier(1); encoding = binary(4, range = [1, 4]) }
}
minimize mse(train)
"""
CONCRETE = """
data { test = holdout(0.2, pick = every) }
model { outputs strength; layer * -> 3; layer 3 -> 1 }
"""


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
