"""A `search` block with its defaults resolved: the target, the legal gates and their costs."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import pi

from qkanc.base.errors import InputError, Located
from qkanc.circuits.core.circuit import ENTANGLERS, ROTATIONS, Circuit, Gate
from qkanc.circuits.core.noise import Noise
from qkanc.circuits.core.tableau import Tableau
from qkanc.circuits.task.device import Device, device_for
from qkanc.circuits.task.targets import TargetState, load_target
from qkanc.circuits.vocabulary import MAX_NOISY_QUBITS, MAX_QUBITS, NoiseChannel, Pairs, Search

EXACT = 1e-10  # the error that rounding and fitted angles may leave
CLIFFORD_GATES = ("cx", "h", "s", "sdg", "x", "y", "z")
UNIVERSAL_GATES = ("cx", "ry", "rz")
CLIFFORD_ANGLES = (pi / 2, -pi / 2, pi)


@dataclass(frozen=True)
class SearchProblem:
    """What to search for. `allowed` is the greatest error that counts as reaching the target.

    Its qubits are the target's, and then any spare ones. `sites` has their numbers on the device.
    """

    target: TargetState
    tableau: Tableau | None  # if the target is a stabiliser state
    gates: tuple[str, ...]
    pairs: Pairs
    max_gates: int | None
    allowed: float
    noise: Noise
    effort: float
    by_depth: bool = False  # whether two-qubit depth counts before the two-qubit gates
    sites: tuple[int, ...] = ()

    @cached_property
    def device(self) -> Device:
        return Device(self.qubits, self.pairs)

    @property
    def qubits(self) -> int:
        return self.target.qubits

    @property
    def has_rotations(self) -> bool:
        return any(name in ROTATIONS for name in self.gates)

    @property
    def is_lenient(self) -> bool:
        """Whether states other than `target.state` reach the target."""
        return self.allowed > EXACT or len(self.target.space) > 1

    @property
    def longest(self) -> int:
        return self.max_gates or sys.maxsize

    @cached_property
    def entanglers(self) -> tuple[Gate, ...]:
        return tuple(
            Gate(name, qubits)
            for name in ENTANGLERS
            if name in self.gates
            for pair in self.pairs
            for qubits in ([pair, pair[::-1]] if name != "cz" else [pair])
        )

    @cached_property
    def singles(self) -> tuple[Gate, ...]:
        """The one-qubit gates, on qubit 0. Here a rotation makes only quarter and half turns."""
        return tuple(
            Gate(name, (0,), angle)
            for name in self.gates
            if name not in ENTANGLERS
            for angle in (CLIFFORD_ANGLES if name in ROTATIONS else [0.0])
        )

    @cached_property
    def actions(self) -> tuple[Gate, ...]:
        singles = (gate.on(qubit) for qubit in range(self.qubits) for gate in self.singles)
        return (*self.entanglers, *singles)

    def cost(self, gate: Gate) -> float:
        """A gate's cost: 1 for a two-qubit gate, or under noise its relative rate of errors."""
        if not self.noise:
            return len(gate.qubits) - 1
        return self.noise.hazard(gate) / self._greatest_hazard + (len(gate.qubits) - 1) / 64

    @cached_property
    def _greatest_hazard(self) -> float:
        return max(map(self.noise.hazard, self.actions), default=0.0) or 1.0

    def permits(self, circuit: Circuit) -> bool:
        return len(circuit.gates) <= self.longest and all(
            gate.name in self.gates
            and (len(gate.qubits) == 1 or gate.qubits[1] in self.device.neighbours[gate.qubits[0]])
            for gate in circuit.gates
        )


def resolve(
    search: Search, target: TargetState | None = None, layout: Sequence[int] | None = None
) -> SearchProblem:
    """The block's problem. `target` and `layout` replace its own, and `auto` is left as fixed."""
    target = target or load_target(search.target.value, search.target.place)
    gates: tuple[str, ...] = UNIVERSAL_GATES if target.tableau is None else CLIFFORD_GATES
    if search.gates is not None:
        gates = tuple(dict.fromkeys(search.gates.value))
    if target.spectrum is None:
        allowed = 0.0 if search.fidelity is None else 1 - search.fidelity
    else:
        allowed = (search.tolerance or 0.0) / target.spectrum.spread
    device = device_for(search.coupling, target.qubits)
    sites = _sites(search, target, device, layout or _layout(search, target.qubits, device))
    target = target.padded(len(sites))
    problem = SearchProblem(
        target,
        target.tableau,
        gates,
        device.part(sites).pairs,
        search.max_gates,
        allowed + 1e-14 if allowed > 1e-13 else EXACT,
        Noise(tuple(_channel(each, gates, device, sites) for each in search.noise)),
        search.effort,
        _is_by_depth(search, target),
        sites,
    )
    if not (problem.singles or problem.entanglers):
        place = (search.gates or search.target).place
        raise InputError("none of these gates can be placed", place, "add a one-qubit gate")
    return problem


def _numbering(device: Device) -> str:
    return f"the qubits are numbered from 0 to {device.qubits - 1}"


def _layout(search: Search, qubits: int, device: Device) -> Sequence[int]:
    if not isinstance(search.layout, Located):
        return range(qubits)
    layout, place = search.layout.value, search.layout.place
    if len(layout) != qubits or len(set(layout)) != qubits:
        message = f"a layout names a different qubit for each of the target's {qubits}"
        raise InputError(message, place, "or write `layout = auto`")
    if max(layout) >= device.qubits:
        raise InputError(f"there is no qubit {max(layout)}", place, _numbering(device))
    return layout


def _sites(
    search: Search, target: TargetState, device: Device, layout: Sequence[int]
) -> tuple[int, ...]:
    """The layout, then the spare qubits that join it up, and any others that may save gates."""
    sites = (*layout, *device.bridges(layout))
    if target.tableau and not (target.spectrum or search.noise or search.has_other_agent):
        # Amplitudes serve the gate sets that the tableau's methods cannot, so keep them.
        wider = (*sites, *device.shortcuts(sites))
        return wider if len(wider) <= MAX_QUBITS or len(sites) > MAX_QUBITS else sites
    if len(sites) > MAX_QUBITS and (target.spectrum or not target.tableau):
        raise InputError(
            f"with the spare qubits that join them up, the target's {len(layout)} qubits "
            f"become {len(sites)}, and such a target has at most {MAX_QUBITS}",
            (search.coupling or search.target).place,
            "write `layout = auto`, or list qubits that are next to each other",
        )
    return sites


def _is_by_depth(search: Search, target: TargetState) -> bool:
    if search.objective is None or search.objective.value != "depth":
        return False
    if target.tableau is None:
        message = "only the searches for stabiliser states can put depth first"
        raise InputError(message, search.objective.place, "leave `objective` out")
    return True


def _channel(
    given: Located[NoiseChannel], gates: tuple[str, ...], device: Device, sites: Sequence[int]
) -> NoiseChannel:
    """The channel, checked, and with its qubits numbered as the problem's."""
    channel, place = given.value, given.place
    if len(sites) > MAX_NOISY_QUBITS:
        message = f"noise is simulated on at most {MAX_NOISY_QUBITS} qubits, not {len(sites)}"
        raise InputError(message, place, "leave the noise out")
    if outside := [q for q in channel.qubits or () if q >= device.qubits]:
        raise InputError(f"there is no qubit {outside[0]}", place, _numbering(device))
    if channel.gates and not set(channel.gates) & set(gates):
        hint = f"the search's gates are {', '.join(gates)}"
        raise InputError("this noise follows none of the search's gates", place, hint)
    if channel.qubits is None:
        return channel
    return replace(channel, qubits=tuple(sites.index(q) for q in channel.qubits if q in sites))
