"""The `search` block and the calls it may hold. Checking a file imports this, so it stays light."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import ClassVar, Literal

from qkanc.base.builtin import Builtin, option
from qkanc.base.errors import InputError, Located
from qkanc.language.spec import ModelSpec

MAX_QUBITS = 12  # of a target that is held as amplitudes
MAX_STABILISER_QUBITS = 400
MAX_DEVICE_QUBITS = 1200
MAX_NOISY_QUBITS = 8
MAX_GATES = 2000

GateName = Literal[
    "cx", "cz", "ecr", "x", "y", "z", "h", "s", "sdg", "sx", "t", "tdg", "rx", "ry", "rz"
]
Pair = tuple[int, int]
Pairs = tuple[Pair, ...]


@dataclass(frozen=True)
class CouplingMap(Builtin, ABC):
    """The pairs of qubits that a device joins."""

    family: ClassVar[str] = "map"

    def __post_init__(self) -> None:
        if self.size > MAX_DEVICE_QUBITS:
            raise InputError(f"a map has at most {MAX_DEVICE_QUBITS:,} qubits, not {self.size:,}")

    @property
    @abstractmethod
    def size(self) -> int:
        """How many qubits there are."""

    @abstractmethod
    def pairs(self) -> Iterator[Pair]: ...


@dataclass(frozen=True)
class LineMap(CouplingMap):
    """Qubits in a row."""

    name = "line"
    qubits: int = option(doc="how many qubits", low=1)

    @property
    def size(self) -> int:
        return self.qubits

    def pairs(self) -> Iterator[Pair]:
        return pairwise(range(self.qubits))


@dataclass(frozen=True)
class GridMap(CouplingMap):
    """A square lattice of qubits, numbered row by row."""

    name = "grid"
    rows: int = option(doc="how many rows", low=1)
    columns: int = option(doc="the qubits in a row", low=1)

    def __str__(self) -> str:
        return f"grid({self.rows}, {self.columns})"

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def pairs(self) -> Iterator[Pair]:
        yield from ((q - 1, q) for q in range(self.size) if q % self.columns)
        yield from ((q - self.columns, q) for q in range(self.columns, self.size))


@dataclass(frozen=True)
class HeavyHex(CouplingMap):
    """The heavy-hexagon lattice, numbered as by Qiskit's `CouplingMap.from_heavy_hex`."""

    name = "heavy_hex"
    distance: int = option(doc="an odd number: 3, 5 and 7 give 19, 57 and 115 qubits", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance % 2 == 0:
            raise InputError(f"the distance of `heavy_hex` is odd, not {self.distance}")

    @property
    def size(self) -> int:
        return (5 * self.distance**2 - 2 * self.distance - 1) // 2

    def pairs(self) -> Iterator[Pair]:
        d, rungs = self.distance, count(self.distance**2)
        flags = count(self.size - d * (d - 1))
        # Along a row, data qubits alternate with flag qubits. Rungs join each row to the next.
        rows = [
            [next(flags) if place % 2 else row * d + place // 2 for place in range(2 * d - 1)]
            for row in range(d)
        ]
        for row in rows:
            yield from pairwise(row)
        for index, (upper, lower) in enumerate(pairwise(rows)):
            for place in [*range(1, 2 * d - 2, 4), -1] if index % 2 else [0, *range(3, 2 * d, 4)]:
                yield from pairwise([upper[place], next(rungs), lower[place]])


@dataclass(frozen=True)
class TargetCall(Builtin):
    """The state that the circuit must prepare."""

    family: ClassVar[str] = "target"


@dataclass(frozen=True)
class Bell(TargetCall):
    """The Bell state, |00⟩ + |11⟩."""

    name = "bell"


@dataclass(frozen=True)
class Ghz(TargetCall):
    """The GHZ state, |0…0⟩ + |1…1⟩."""

    name = "ghz"
    qubits: int = option(doc="how many qubits", low=1, high=MAX_STABILISER_QUBITS)


@dataclass(frozen=True)
class W(TargetCall):
    """The W state: an equal sum of the basis states with a single 1."""

    name = "w"
    qubits: int = option(doc="how many qubits", low=1, high=MAX_QUBITS)


@dataclass(frozen=True)
class ClusterState(TargetCall):
    """The linear cluster state: |+…+⟩, then CZ between neighbours."""

    name = "cluster"
    qubits: int = option(doc="how many qubits", low=1, high=MAX_STABILISER_QUBITS)


@dataclass(frozen=True)
class GraphState(TargetCall):
    """A graph state: |+…+⟩, then CZ along each edge."""

    name = "graph"
    edges: Located[CouplingMap | Pairs] = option(doc="a list of pairs of qubits, or a map", low=0)


@dataclass(frozen=True)
class Stabilisers(TargetCall):
    """The state that some Pauli strings fix. A string's first letter is qubit 0, as in stim."""

    name = "stabilisers"
    generators: tuple[Located[str], ...] | Path = option(
        doc='a list such as `["XX", "-ZZ"]`, or a file with one on each line'
    )


@dataclass(frozen=True)
class State(TargetCall):
    """Amplitudes in Qiskit's order, where qubit 0 is the lowest bit. They are normalised."""

    name = "state"
    amplitudes: tuple[complex, ...] | Path = option(doc="a list, or a .npy file")


@dataclass(frozen=True)
class Qasm(TargetCall):
    """The state that an OpenQASM 2 circuit prepares from |0…0⟩."""

    name = "qasm"
    path: Path = option(doc="the OpenQASM 2 file")


@dataclass(frozen=True)
class Ground(TargetCall):
    """The ground state of a sum of Pauli strings."""

    name = "ground"
    path: Path = option(doc="a file with a term on each line, such as `-0.5 XXIZ`")


@dataclass(frozen=True)
class NoiseChannel(Builtin):
    """Noise that follows a gate."""

    family: ClassVar[str] = "noise"
    default_width: ClassVar[int] = 1

    probability: float = option(doc="the channel's strength", low=0, high=1)
    gates: tuple[GateName, ...] | None = option(None, doc="the gates that it follows")
    qubits: tuple[int, ...] | None = option(None, doc="only gates within these qubits", low=0)


@dataclass(frozen=True)
class BitFlip(NoiseChannel):
    """X on each of the gate's qubits, with this probability. It follows one-qubit gates."""

    name = "bitflip"


@dataclass(frozen=True)
class PhaseFlip(NoiseChannel):
    """Z on each of the gate's qubits, with this probability. It follows one-qubit gates."""

    name = "phaseflip"


@dataclass(frozen=True)
class Depolarizing(NoiseChannel):
    """The gate's qubits become fully mixed, with this probability. It follows two-qubit gates."""

    name = "depolarizing"
    default_width = 2


@dataclass(frozen=True)
class Mlp(Builtin):
    """A multi-layer perceptron as the Q-network."""

    name = "mlp"
    family: ClassVar[str] = "network"
    widths: tuple[int, ...] = option(doc="the hidden widths", low=1, high=1024, variadic=True)
    activation: Literal["relu", "leaky_relu", "elu"] = option("leaky_relu", doc="between layers")

    def __str__(self) -> str:
        chosen = [] if self.activation == "leaky_relu" else [f"activation = {self.activation}"]
        return f"mlp({', '.join([*map(str, self.widths), *chosen])})"


@dataclass(frozen=True)
class Agent(Builtin):
    """How circuits are looked for."""

    family: ClassVar[str] = "agent"


@dataclass(frozen=True)
class Ddqn(Agent):
    """Double deep Q-learning, then a beam search guided by what was learned."""

    name = "ddqn"
    network: ModelSpec | Mlp | None = option(None, doc="a `model` block's name, or mlp(...)")
    episodes: int | None = option(None, doc="how many to play", low=0, high=10_000_000)
    moves: Literal["gates", "entanglers"] | None = option(
        None, doc="single gates, or two-qubit gates with the one-qubit gates worked out"
    )
    observation: Literal["amplitudes", "circuit"] = option(
        "amplitudes", doc="what the network sees: the state, or the paper's 0/1 tensor"
    )
    reward: Literal["success", "fidelity"] = option(
        "success", doc="for reaching the target only, or the paper's fidelity at every step"
    )
    stop: bool = option(True, doc="whether there is an action that ends the circuit")
    near_target: float = option(0.6, doc="share of episodes that start part way", low=0, high=0.9)
    environments: int = option(32, doc="episodes played side by side", low=1, high=1024)
    batch: int = option(128, doc="transitions in each update", low=1, high=8192)
    memory: int = option(10_000, doc="transitions kept for replay", low=1, high=1_000_000)
    learning_rate: float = option(8e-3, doc="Adam's step", low=0, high=1)
    sync: int = option(15, doc="updates between copies to the target network", low=1)
    grid_updates: bool = option(False, doc="move the curves' grids to the data at each copy")
    final_discount: float | None = option(
        None, doc="the discount over `max_gates` steps; auto: by each gate's cost", low=0, high=1
    )
    epsilon_decay: float | None = option(
        None, doc="factor on exploration at each update; auto: by episode", low=0, high=1
    )
    epsilon_min: float = option(0.002, doc="the least share of random actions", low=0, high=1)
    beam: int | None = option(None, doc="the beam's width; 0 for no beam", low=0, high=100_000)

    def __post_init__(self) -> None:
        if self.memory < self.batch:
            raise InputError(
                f"a memory of {self.memory} transitions cannot fill a batch of {self.batch}",
                hint="raise `memory` or lower `batch`",
            )


@dataclass(frozen=True)
class Exhaustive(Agent):
    """Try every circuit in order of length, from both ends. For small cases, without rotations."""

    name = "exhaustive"
    states: int = option(2_000_000, doc="give up beyond this many states", low=1, high=50_000_000)


@dataclass(frozen=True)
class Saved(Agent):
    """The default agent, with a guide from `qkanc guide` in place of qkanc's own."""

    name = "saved"
    path: Path = option(doc="the guide's .qkm file")


@dataclass(frozen=True)
class Search(Builtin):
    """Look for a circuit that prepares a state from |0…0⟩."""

    name = "search"
    family: ClassVar[str] = "block"
    target: Located[TargetCall] = option(doc="the state to prepare")
    gates: Located[tuple[GateName, ...]] | None = option(None, doc="the gates that may be used")
    coupling: Located[CouplingMap | Pairs] | None = option(
        None,
        doc="the pairs that two-qubit gates may join, in either direction",
        low=0,
        high=MAX_DEVICE_QUBITS - 1,
    )
    layout: Located[tuple[int, ...]] | Literal["fixed"] | None = option(
        "fixed", doc="where on the map each of the target's qubits ends; auto: chosen", low=0
    )
    objective: Located[Literal["cx", "depth"]] | None = option(
        None, doc="what comes first: the fewest two-qubit gates, or the fewest layers of them"
    )
    max_gates: int | None = option(None, doc="the longest circuit", low=1, high=MAX_GATES)
    fidelity: float | None = option(None, doc="counts as reached; auto: exact", low=0, high=1)
    tolerance: float | None = option(None, doc="for ground(): energy above the lowest", low=0)
    noise: tuple[Located[NoiseChannel], ...] = option((), doc="channels, in order", summed=True)
    agent: Located[Agent] | None = option(None, doc="how to search; auto: the tuned default")
    effort: float = option(1.0, doc="scales the default amounts of work", low=0.01, high=1000)
    seed: int | None = option(None, doc="makes the search repeatable", low=0)

    def __post_init__(self) -> None:
        is_ground = isinstance(self.target.value, Ground)
        if is_ground and self.fidelity is not None:
            raise InputError(
                "a ground state is judged by its energy, not by `fidelity`",
                self.target.place,
                "write `tolerance = 0.0016`, in the Hamiltonian's units",
            )
        if not is_ground and self.tolerance is not None:
            raise InputError(
                "`tolerance` is an energy, so it needs a `ground(...)` target",
                self.target.place,
                "write `fidelity = 0.99`",
            )
        if self.gates is not None and not self.gates.value:
            raise InputError("there are no gates", self.gates.place, "write `gates = [cx, h]`")


BUILTINS = (
    *(Search, Bell, Ghz, W, ClusterState, GraphState, Stabilisers, State, Qasm, Ground),
    *(LineMap, GridMap, HeavyHex),
    *(BitFlip, PhaseFlip, Depolarizing, Mlp, Ddqn, Exhaustive, Saved),
)
