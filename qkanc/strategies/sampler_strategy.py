"""The base of the strategies that give BQMs to a sampler."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.solvers.contract import Connection
from qkanc.strategies.contract import Request, Solution, Strategy

if TYPE_CHECKING:
    from qkanc.strategies.sampling import SamplerRun


@dataclass(frozen=True)
class SamplerStrategy(Strategy, ABC):
    """A search that can be run twice: on the sampler, and on coin flips as its control."""

    @abstractmethod
    def search(self, run: "SamplerRun") -> None:
        """Combine the run's methods."""

    def solve(self, request: Request, connection: Connection) -> Solution:
        from qkanc.strategies.sampling import solve_with_control

        return solve_with_control(self.search, request, connection)
