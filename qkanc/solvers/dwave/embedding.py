"""Minor embedding: a chain of qubits for each variable of a BQM, cached for each device."""

from collections.abc import Callable
from functools import partial
from hashlib import blake2b
from itertools import combinations, islice
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.progress import task
from qkanc.solvers.dwave.cache import cached
from qkanc.solvers.dwave.cliques import best_ladder, first_clique, sides_for, tiles
from qkanc.solvers.dwave.device import Chains, Device

if TYPE_CHECKING:
    import dimod

# With this share of all pairs coupled, minorminer's search does no better than a clique embedding.
DENSE = 0.15
SEARCH_SECONDS = 60


class Embedder:
    """Finds embeddings on one device. Where there is none, it returns an empty list."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.seconds = 0.0
        self._known: dict[str, list[Chains]] = {}

    def embed(self, bqm: "dimod.BinaryQuadraticModel") -> Chains:
        """Embed a dense BQM as a clique, and a sparse one by minorminer's heuristic search."""
        size = bqm.num_variables
        _, (rows, columns, biases), _ = bqm.to_numpy_vectors(sort_labels=False)
        pairs = np.column_stack([rows, columns])[biases != 0].astype(np.int64)
        if size > len(self.device.qubits) or len(pairs) > len(self.device.couplers):
            return []
        if not self.device.family or len(pairs) < DENSE * size * (size - 1) / 2:
            pairs = np.unique(np.sort(pairs, axis=1), axis=0)
            name = f"graph-{size}-{blake2b(pairs.tobytes(), digest_size=12).hexdigest()}"
            if found := self._cached(name, lambda: self._search(size, pairs.tolist())):
                return found[0]
        return next(iter(self.cliques(size, 1)), [])

    def cliques(self, size: int, count: int) -> list[Chains]:
        """Up to `count` embeddings of a clique of `size` variables, on disjoint qubits."""
        return self._cached(f"cliques-{size}-{count}", lambda: self._cliques(size, count))

    def windows(self, size: int, count: int) -> list[Chains]:
        """As `cliques`, but smaller ones if the device has none of this size."""
        size = max(size, 2)
        while not (found := self.cliques(size, count)):
            if size == 2:
                raise InputError(f"{self.device.name} has no two coupled qubits")
            size = max(size * 3 // 4, 2)
        return found

    def _cliques(self, size: int, count: int) -> list[Chains]:
        if not self.device.family:
            if size * (size - 1) // 2 > len(self.device.couplers):
                return []
            return self._search(size, list(combinations(range(size), 2)))
        if count > 1 and (found := list(islice(tiles(self.device, size), count))):
            return found
        for side in sides_for(self.device, size):
            ladder = cached(
                f"{self.device.fingerprint}-ladder-{side}", partial(best_ladder, self.device, side)
            )
            if chains := first_clique(ladder, size):
                return [chains]
        return []

    def _search(self, size: int, pairs: list[Any]) -> list[Chains]:
        import minorminer
        import networkx

        source = networkx.empty_graph(size)
        source.add_edges_from(pairs)
        found = minorminer.find_embedding(
            source, self.device.graph, random_seed=0, timeout=SEARCH_SECONDS, interactive=False
        )
        return [[list(found[variable]) for variable in range(size)]] if found else []

    def _cached(self, name: str, find: Callable[[], list[Chains]]) -> list[Chains]:
        def announced() -> list[Chains]:
            with task("Finding an embedding"):
                return find()

        if name not in self._known:
            began = perf_counter()
            self._known[name] = cached(f"{self.device.fingerprint}-{name}", announced)
            self.seconds += perf_counter() - began
        return self._known[name]
