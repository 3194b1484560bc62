"""A whole network's objective as one BQM, with the way from its samples back to levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from qkanc.lowering.bits import BitLayout
from qkanc.lowering.decoding import columns_of, with_products
from qkanc.lowering.expansion import Expansion, expand
from qkanc.lowering.penalty import Penalty
from qkanc.lowering.polynomial import BITS
from qkanc.lowering.quadratise import BqmVariables, Lowered, quadratise
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.statistics.interpolation import Interpolation

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, eq=False)
class ExactBqm(Lowered):
    """A BQM whose energy is the objective."""

    layout: BitLayout
    expansion: Expansion

    def encode(self, levels: np.ndarray) -> dict[str, int]:
        """The bits of a model, and auxiliaries that agree with them."""
        values = with_products(self.layout.encode(levels), self.products)
        return dict(zip(self.labels, values, strict=True))

    def decode(self, samples: "dimod.SampleSet | Mapping[str, int]") -> np.ndarray:
        """The levels of each sample, from its bits alone."""
        return self.layout.decode(columns_of(samples, self.layout.labels))


@dataclass(frozen=True, eq=False)
class Encoded:
    """A network as polynomials in bits. It does not depend on the rows, so updates reuse it."""

    layout: BitLayout
    expansion: Expansion
    variables: BqmVariables

    def lowered(self, form: np.ndarray, penalty: Penalty) -> ExactBqm:
        """The BQM of `form`, the objective as a quadratic form in the expansion's monomials."""
        lowered = quadratise(self.variables, form, penalty)
        return ExactBqm(**vars(lowered), layout=self.layout, expansion=self.expansion)


@lru_cache(maxsize=2)
def encode_network(
    wiring: Wiring, lattice: Lattice, interpolation: Interpolation, stamp: str
) -> Encoded:
    layout = BitLayout(wiring, lattice, stamp)
    expansion = expand(wiring, interpolation, BITS, layout.variables)
    variables = BqmVariables.of(layout.labels, expansion.monomials, layout.implications)
    return Encoded(layout, expansion, variables)
