"""Sampling BQMs on an annealer with a fixed qubit graph: a QPU, or a simulation of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

import dimod
import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.seeds import derive
from qkanc.solvers.contract import Bqms, Purpose, Start, WindowPlan, chip_window
from qkanc.solvers.dwave.device import Chains, Device
from qkanc.solvers.dwave.embedding import Embedder
from qkanc.solvers.dwave.metered import Budget, Machine, Metered, Order
from qkanc.solvers.dwave.physical import Placement, lay_out, read_back
from qkanc.solvers.dwave.schedules import is_reverse
from qkanc.solvers.samples import starting_bits


@dataclass(frozen=True)
class Settings:
    """The solver's options, and the device's limits on one job.

    `cost` estimates a job's seconds of QPU time from its numbers of qubits and reads.
    """

    reads: Mapping[Purpose, int]
    window: int | None
    side_by_side: int
    chain_strength: float | None = None
    gauges: int = 1
    parameters: dict[str, Any] = field(default_factory=dict)
    cost: Callable[[int, int], float] = lambda qubits, reads: 0.0
    most_reads: float = inf
    most_seconds: float = inf


class Annealer(Metered):
    """Embeds several BQMs in one job, scales each to the chip's ranges, and unembeds samples."""

    def __init__(
        self, label: str, machine: Machine, budget: Budget, device: Device, settings: Settings
    ) -> None:
        super().__init__(label, machine, budget)
        self.device, self.settings = device, settings
        self._embedder = Embedder(device)
        self._tiles: list[Chains] = []
        self._last_cost = (settings.gauges, 0.0)
        self._planning_seconds = 0.0
        self._qubits = self._longest_chain = self._chains_read = 0
        self._chains_broken = 0.0

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        before = self._embedder.seconds
        size = min(wanted_variables, chip_window(self.settings.window, few_bits))
        self._tiles = tiles = self._embedder.windows(size, self.settings.side_by_side)
        self._planning_seconds += self._embedder.seconds - before
        return WindowPlan(len(tiles[0]), len(tiles))

    def refusal(self, bqm: dimod.BinaryQuadraticModel) -> str | None:
        if self._fits_tile(bqm) or not bqm.num_variables:
            return None
        before = self._embedder.seconds
        chains = self._embedder.embed(bqm)
        self._planning_seconds += self._embedder.seconds - before
        if chains:
            return None
        return (
            f"a BQM of {bqm.num_variables:,} variables and {bqm.num_interactions:,} couplings "
            f"does not fit on the {len(self.device.qubits):,} qubits of {self.label}"
        )

    def _fits_tile(self, bqm: dimod.BinaryQuadraticModel) -> bool:
        return bool(self._tiles) and bqm.num_variables <= len(self._tiles[0])

    def _chains(self, bqms: Bqms) -> list[Chains]:
        tiles = self._tiles
        if len(bqms) > len(tiles) or not all(map(self._fits_tile, bqms)):
            if len(bqms) == 1:
                return [self._embedder.embed(bqms[0])]
            tiles = self._embedder.cliques(max(bqm.num_variables for bqm in bqms), len(bqms))
            if len(tiles) < len(bqms):
                raise InputError(f"{len(bqms)} such BQMs do not fit side by side on {self.label}")
        return [tile[: bqm.num_variables] for bqm, tile in zip(bqms, tiles, strict=False)]

    def orders(self, bqms: Bqms, seed: int, purpose: Purpose, start: Start) -> list[Order]:
        settings, embeddings = self.settings, self._chains(bqms)
        lengths = [len(chain) for chains in embeddings for chain in chains]
        self._qubits = max(self._qubits, sum(lengths))
        self._longest_chain = max(self._longest_chain, *lengths)
        orders = []
        for part, reads in enumerate(self._split_reads(settings.reads[purpose], sum(lengths))):
            random = np.random.default_rng(derive(seed, "gauge", part % settings.gauges))
            choices = [1, -1] if part % settings.gauges else [1]
            placements = [
                Placement(chains, random.choice(choices, len(chains)).tolist())
                for chains in embeddings
            ]
            parameters = {"num_reads": reads, **settings.parameters}
            if is_reverse(settings.parameters):
                parameters["initial_state"] = {
                    qubit: spin
                    for bqm, placement in zip(bqms, placements, strict=True)
                    for qubit, spin in placement.spins(starting_bits(bqm, start)).items()
                }
            orders.append(
                Order(
                    lay_out(bqms, placements, self.device, settings.chain_strength),
                    parameters,
                    settings.cost(sum(lengths), reads),
                    derive(seed, "job", part),
                    [vars(placement) for placement in placements],
                )
            )
        return orders

    def _split_reads(self, reads: int, qubits: int) -> list[int]:
        """Split the reads evenly over the fewest jobs that stay within the device's limits."""
        settings = self.settings
        for parts in range(settings.gauges, reads + 1):
            largest = ceil(reads / parts)
            if (
                largest <= settings.most_reads
                and settings.cost(qubits, largest) <= settings.most_seconds
            ):
                return [(reads + part) // parts for part in range(parts)]
        raise InputError(
            f"a single read would pass the {settings.most_seconds:g} s that {self.label} allows",
            hint="shorten the anneal",
        )

    def read(self, bqms: Bqms, way_back: Any, answer: dimod.SampleSet) -> list[dimod.SampleSet]:
        results = read_back(bqms, [Placement(**entry) for entry in way_back], answer)
        for result in results:
            chains = result.record.num_occurrences * len(result.variables)
            self._chains_read += int(chains.sum())
            self._chains_broken += float(chains @ result.record.chain_break_fraction)
        return results

    def usage(self) -> dict[str, object]:
        return super().usage() | {
            "wall_seconds": self._wall + self._planning_seconds,
            "warm_start": is_reverse(self.settings.parameters),
            "embedding_seconds": self._embedder.seconds,
            "physical_qubits": self._qubits,
            "longest_chain": self._longest_chain,
            "chain_break_fraction": self._chains_broken / max(self._chains_read, 1),
        }
