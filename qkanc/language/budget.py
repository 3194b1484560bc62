"""Budgets: limits on a model's size, within which each curve's points and bits are chosen."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from qkanc.base.builtin import Builtin, option


@dataclass(frozen=True)
class Budget(Builtin, ABC):
    family = "budget"

    # Whether the limit is on the exact BQM's variables, which include its auxiliaries.
    needs_exact_bqm: ClassVar[bool] = False
    # Whether the limit is on the table of the integer C, which has more than the control points.
    is_packed: ClassVar[bool] = False
    unit: ClassVar[str] = "bits"
    most_bits_a_point: ClassVar[int] = 16

    @property
    @abstractmethod
    def limit(self) -> int:
        """The most that the model may have, in its `unit`."""

    @property
    def most_bits(self) -> int:
        return self.limit


@dataclass(frozen=True)
class Bits(Budget):
    """At most this many bits in all the curves. Each gets the points and bits that it earns."""

    name = "bits"

    count: int = option(doc="the most bits of all the control points together", low=1, high=10**9)

    @property
    def limit(self) -> int:
        return self.count


@dataclass(frozen=True)
class Bytes(Budget):
    """At most this many bytes in the table of the integer C: levels, gains, heights and scales."""

    name = "bytes"
    is_packed = True
    unit = "bytes"

    count: int = option(doc="the most bytes of the table", low=1, high=10**8)

    @property
    def limit(self) -> int:
        return self.count

    @property
    def most_bits(self) -> int:
        return 8 * self.count


@dataclass(frozen=True)
class Chip(Budget):
    """An exact BQM that embeds on a D-Wave chip with dead qubits, with few bits a point."""

    name = "chip"
    needs_exact_bqm = True
    unit = "variables"
    # The couplings among one point's bits span a factor of 16: a chip's five bits, with the sign.
    most_bits_a_point = 3

    topology: Literal["zephyr", "pegasus"] = option(doc="the chip's graph")

    @property
    def limit(self) -> int:
        # Far more would embed, but in longer chains, and `qpu_sim` then finds worse models.
        return {"zephyr": 32, "pegasus": 24}[self.topology]


BUDGETS = Bits, Bytes, Chip
