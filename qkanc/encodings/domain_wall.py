"""The domain-wall encoding: unary, with all the set bits at the front."""

from dataclasses import dataclass

from qkanc.encodings.unary import Unary


@dataclass(frozen=True)
class DomainWall(Unary):
    """`levels - 1` bits that read 1…10…0, held so by the penalty. Each value has one pattern."""

    name = "domain_wall"

    @property
    def implications(self) -> tuple[tuple[int, int], ...]:
        return tuple((bit + 1, bit) for bit in range(self.levels - 2))
