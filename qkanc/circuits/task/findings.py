"""Every circuit that a search puts forward is simulated and ranked here."""

from collections.abc import Iterable
from dataclasses import dataclass

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.simulator import density_matrix, state_vector
from qkanc.circuits.task.problem import SearchProblem

NO_PATH = "The map has no path between some qubits that are entangled."
GIVEN = "given circuit"


@dataclass(frozen=True)
class Found:
    """A circuit, the method that first found it, and its figures under any noise."""

    circuit: Circuit
    method: str
    reached: bool
    fidelity: float
    noiseless_fidelity: float
    energy: float | None
    rank: tuple[float, ...]  # the least is the best


def judge(problem: SearchProblem, circuit: Circuit, method: str) -> Found:
    target = problem.target
    if target.has_amplitudes:
        state = state_vector(circuit)[None]
        error, noiseless = float(target.errors(state)[0]), float(target.fidelities(state)[0])
    else:
        undone = target.tableau and target.tableau.after(circuit.gates, undo=True)
        noiseless = undone.chance_of_zeros() if undone else 0.0
        error = 1 - noiseless
    reached = error <= problem.allowed
    fidelity = noiseless = min(noiseless, 1.0)
    if problem.noise:
        density = density_matrix(circuit, problem.noise)
        error = target.mixed_error(density)
        fidelity = min(float((density.T.ravel() @ target.projector).real), 1.0)
    energy = None
    if target.spectrum is not None:
        energy = target.spectrum.lowest + error * target.spectrum.spread
    shortfall = 0.0 if reached and not problem.noise else round(error, 9)
    size = (circuit.cx_depth, circuit.cx) if problem.by_depth else (circuit.cx,)
    rank = (not reached, shortfall, *size, circuit.depth, len(circuit.gates), round(error, 9))
    return Found(circuit, method, reached, fidelity, noiseless, energy, rank)


class Findings:
    """The distinct circuits so far. A later method is credited only with a better circuit."""

    def __init__(self, problem: SearchProblem) -> None:
        self.problem = problem
        self._seen: dict[object, Found] = {}
        self.best = judge(problem, Circuit(problem.qubits), "empty circuit")
        self._seen[()] = self.best
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def ran_out(self, method: str) -> None:
        """Tell the user that a method stopped for its budget, and not because it had finished."""
        self.note(f"{method} used up its budget, so a higher `effort` may find a better circuit.")

    def offer(self, gates: Iterable[Gate], method: str) -> Found | None:
        """Simulate and record a circuit. Return its figures, or None if it is not permitted."""
        circuit = Circuit(self.problem.qubits, tuple(gates))
        if circuit.layers not in self._seen:
            if not self.problem.permits(circuit):
                return None
            found = self._seen[circuit.layers] = judge(self.problem, circuit, method)
            if found.rank < self.best.rank:
                self.best = found
        return self._seen[circuit.layers]

    @property
    def best_miss(self) -> Found | None:
        """The best circuit that does not reach the target."""
        misses = (found for found in self._seen.values() if not found.reached)
        return min(misses, key=lambda found: found.rank, default=None)

    @property
    def successful(self) -> list[Found]:
        """The circuits that reach the target, best first, and distinct by more than angles."""
        distinct: dict[object, Found] = {}
        for found in sorted(self._seen.values(), key=lambda found: found.rank):
            if found.reached:
                shape = tuple(gate[:2] for layer in found.circuit.layers for gate in layer)
                distinct.setdefault(shape, found)
        return list(distinct.values())
