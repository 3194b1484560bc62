"""An annealer's graph and the ranges of its biases."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np

from qkanc.solvers.dwave.cache import cached

Range = tuple[float, float]
Chains = list[list[int]]  # the qubits of each variable, in the BQM's order

# Full-size chips, with the limits that D-Wave's documentation gives as examples.
MODELS: dict[str, dict[str, Any]] = {
    "zephyr": {"shape": [12, 4], "limits": {"per_group_coupling_range": [-13.0, 10.0]}},
    "pegasus": {"shape": [16], "limits": {"per_qubit_coupling_range": [-18.0, 15.0]}},
}
FAMILIES = ("zephyr", "pegasus", "chimera")


@dataclass(frozen=True, eq=False)
class Device:
    """A chip's working qubits and couplers. `family` is its topology, or None if unknown."""

    name: str
    family: str | None
    shape: tuple[int, ...]
    qubits: np.ndarray
    couplers: np.ndarray
    h_range: Range
    j_range: Range
    coupling_sum_range: Range

    @classmethod
    def from_properties(cls, name: str, properties: Mapping[str, Any]) -> "Device":
        """Read the description that the solver service gives of a QPU."""
        topology = properties.get("topology", {})
        return cls(
            name,
            topology["type"] if topology.get("type") in FAMILIES else None,
            tuple(topology.get("shape", ())),
            np.array(properties["qubits"], dtype=np.int64),
            np.array(properties["couplers"], dtype=np.int64).reshape(-1, 2),
            tuple(properties.get("h_range", (-2.0, 2.0))),
            tuple(properties.get("extended_j_range") or properties.get("j_range", (-1.0, 1.0))),
            tuple(
                properties.get("per_group_coupling_range")
                or properties.get("per_qubit_coupling_range", (-np.inf, np.inf))
            ),
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the working graph, under which its embeddings are cached."""
        digest = blake2b(repr((self.family, self.shape)).encode(), digest_size=12)
        digest.update(self.qubits.tobytes())
        digest.update(self.couplers.tobytes())
        return digest.hexdigest()

    @cached_property
    def graph(self) -> Any:
        """The working graph for NetworkX, with the topology's attributes that minorminer reads."""
        import networkx

        graph = networkx.Graph()
        if self.family:
            graph.graph.update(ideal_graph(self.family, self.shape).graph)
        graph.add_nodes_from(self.qubits.tolist())
        graph.add_edges_from(self.couplers.tolist())
        return graph


@cache
def ideal_graph(family: str, shape: tuple[int, ...]) -> Any:
    """The graph of a chip with no dead qubits or couplers."""
    import dwave.graphs

    return getattr(dwave.graphs, f"{family}_graph")(*shape, data=False)


def model_properties(topology: str, dead: float = 0.0, dead_couplers: int = 0) -> dict[str, Any]:
    """Solver properties for a simulated full-size chip.

    `dead` is the share of dead qubits. The dead couplers lie between working ones.
    """
    model = MODELS[topology]
    name = "-".join(map(str, [topology, *model["shape"]]))
    ends = cached(name, lambda: list(chain(*ideal_graph(topology, tuple(model["shape"])).edges)))
    couplers = np.sort(np.reshape(ends, (-1, 2)), axis=1)
    qubits = np.unique(couplers)
    random = np.random.default_rng(0)
    working = qubits[random.random(len(qubits)) >= dead]
    couplers = couplers[np.isin(couplers, working).all(axis=1)]
    couplers = np.delete(couplers, random.permutation(len(couplers))[:dead_couplers], axis=0)
    return {
        "topology": {"type": topology, "shape": model["shape"]},
        "num_qubits": int(qubits[-1]) + 1,
        "qubits": working.tolist(),
        "couplers": couplers.tolist(),
        "h_range": [-4.0, 4.0],
        "j_range": [-1.0, 1.0],
        "extended_j_range": [-2.0, 1.0],
        **model["limits"],
    }


@cache
def model_device(topology: str, dead: float = 0.0, dead_couplers: int = 0) -> Device:
    """The device that `model_properties` describes."""
    properties = model_properties(topology, dead, dead_couplers)
    return Device.from_properties(topology.capitalize(), properties)
