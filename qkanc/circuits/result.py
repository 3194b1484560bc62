"""Running a search, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from numpy.random import default_rng

from qkanc.base.errors import InputError, Located, Place
from qkanc.base.files import PathLike, write_text
from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas
from qkanc.circuits.agents import AgentRun
from qkanc.circuits.core.circuit import Circuit
from qkanc.circuits.core.drawing import draw
from qkanc.circuits.layout import placed
from qkanc.circuits.learning.episodes import METHOD, Learning
from qkanc.circuits.learning.network import Design
from qkanc.circuits.stabilisers.planner import Plan
from qkanc.circuits.task.device import device_for
from qkanc.circuits.task.findings import Findings, Found
from qkanc.circuits.task.problem import SearchProblem, resolve
from qkanc.circuits.task.targets import TargetState, load_target
from qkanc.circuits.vocabulary import MAX_QUBITS, Agent, Ddqn, Search

CURVE_POINTS = 40
LISTED_CIRCUITS = 50


@dataclass(frozen=True)
class SearchOutcome:
    """The best circuit found, whether or not it reaches the target, and how the search went."""

    problem: SearchProblem = field(repr=False)
    best: Found
    successful: list[Found] = field(repr=False)  # the distinct circuits that reach the target
    learning: Learning | None = field(repr=False)
    seed: int
    seconds: float
    notes: tuple[str, ...]
    layout: tuple[int, ...]  # the circuit's qubit on which each of the target's ends

    @property
    def circuit(self) -> Circuit:
        return self.best.circuit

    @property
    def reached(self) -> bool:
        return self.best.reached

    @property
    def fidelity(self) -> float:
        """The best circuit's fidelity, under the search's noise if it has any."""
        return self.best.fidelity

    @property
    def energy(self) -> float | None:
        return self.best.energy

    @property
    def method(self) -> str:
        return self.best.method

    @property
    def qasm(self) -> str:
        return self.circuit.qasm()

    @property
    def episodes(self) -> int:
        return len(self.learning.episodes) if self.learning else 0

    @property
    def shortest(self) -> list[Found]:
        """The successful circuits with the fewest gates."""
        fewest = min((len(found.circuit.gates) for found in self.successful), default=0)
        return [found for found in self.successful if len(found.circuit.gates) == fewest]

    def save(self, path: PathLike) -> None:
        """Write the circuit as OpenQASM 2."""
        write_text(path, self.qasm)

    def __str__(self) -> str:
        return draw(self.circuit, idle=self.layout)

    def summary(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        spectrum, learning = self.problem.target.spectrum, self.learning
        return {
            "reached": self.reached,
            "circuit": figures(self.best),
            "layout": list(self.layout),
            "ground_energy": spectrum and spectrum.lowest,
            "gate_set": list(self.problem.gates),
            "episodes": self.episodes,
            "learning": learning and _learning_figures(learning),
            "distinct": {
                "successful": len(self.successful),
                "shortest": len(self.shortest),
                "circuits": [str(found.circuit) for found in self.shortest[:LISTED_CIRCUITS]],
            },
            "notes": list(self.notes),
            "seed": self.seed,
            "seconds": {"total": self.seconds},
        }


def figures(found: Found) -> dict[str, Any]:
    return {
        "fidelity": found.fidelity,
        "noiseless_fidelity": found.noiseless_fidelity,
        "energy": found.energy,
        "qubits": found.circuit.qubits,
        "gates": len(found.circuit.gates),
        "cx": found.circuit.cx,
        "depth": found.circuit.depth,
        "cx_depth": found.circuit.cx_depth,
        "method": found.method,
    }


def _learning_figures(learning: Learning) -> dict[str, Any]:
    greedy, measures = learning.greedy, ("success", "steps", "fidelity")
    return {
        "network": str(learning.network),
        "parameters": len(learning.network.parameters),
        "moves": learning.description,
        "updates": learning.updates,
        "success_rate": learning.success_rate,
        "late_share": learning.late_share,
        "greedy": greedy and {**figures(greedy), "method": METHOD, "reached": greedy.reached},
        "curves": {name: learning.curve(name, CURVE_POINTS) for name in measures},
    }


def learn(problem: SearchProblem, seed: int) -> Learning:
    """Train the default Q-network for a problem, with no search after it."""
    if not problem.target.has_amplitudes:
        message = f"no Q-network is trained on more than {MAX_QUBITS} qubits"
        raise InputError(message, hint="`method` names the search that found the circuit")
    agent = Located[Agent](Ddqn(beam=0), Place("search"))
    with serial_blas:
        learning = AgentRun(Findings(replace(problem, by_depth=False)), seed).follow(agent).learning
    assert learning is not None
    return learning


def run(
    search: Search,
    seed: int | None = None,
    design: Design | None = None,
    target: TargetState | None = None,
) -> SearchOutcome:
    """Carry out a `search` block. The other arguments override its seed, network and target."""
    start = perf_counter()
    seed = seed if seed is not None else search.seed or 0
    with serial_blas:
        target = target or load_target(search.target.value, search.target.place)
        device = device_for(search.coupling, target.qubits)
        layout: Sequence[int] | None = None
        plans: Sequence[Plan] = ()
        if search.layout is None:
            layout, plans = placed(search, target, device, default_rng(derive(seed, "layout")))
        findings = Findings(problem := resolve(search, target, layout))
        done = AgentRun(findings, seed, plans).follow(search.agent, design)

    def on_device(found: Found) -> Found:
        if problem.sites == tuple(range(device.qubits)):
            return found
        return replace(found, circuit=found.circuit.on(problem.sites, device.qubits))

    if (learning := done.learning) and learning.greedy:
        learning = replace(learning, greedy=on_device(learning.greedy))
    found = problem, on_device(findings.best), list(map(on_device, findings.successful)), learning
    ends = problem.sites[: target.qubits]
    return SearchOutcome(*found, seed, perf_counter() - start, tuple(findings.notes), ends)
