"""The penalty weight on a BQM's constraints."""

from dataclasses import dataclass

# Any multiple above 1 keeps the ground state exact; samplers do best well above that floor.
# `python -m benchmarks.samplers penalty` measures it.
AUTO_MULTIPLE = 32.0
# The least penalty, as a share of the target's variance, for models that fit almost perfectly.
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Penalty:
    """A fixed weight, or a multiple of the objective's largest coefficient."""

    value: float
    times_largest: bool = False


def provable_penalty(attained: float, variance: float) -> Penalty:
    """A penalty under which the BQM's ground state is the best model on the lattice.

    Whatever the auxiliaries hold, the objective is a sum of squares, at least some L₀ ≥ 0. If some
    model attains L₁, a sample that breaks a constraint costing over L₁ - L₀ is worse than it.
    """
    return Penalty(max(AUTO_MULTIPLE * attained, _LEAST_SHARE * variance))
