"""Training, opening and drawing the guides of circuit search."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal

from qkanc.api.arguments import as_seed
from qkanc.api.guards import check_output
from qkanc.api.searching import block_of
from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike
from qkanc.base.threads import serial_blas
from qkanc.circuits.guides import evolution, guide_file
from qkanc.circuits.guides.guide import DESIGNS, Guide, Training
from qkanc.circuits.task.device import Device, listed
from qkanc.circuits.vocabulary import MAX_STABILISER_QUBITS

_FEWEST_QUBITS, _WIDEST = 4, 1024


@dataclass(frozen=True)
class CircuitGuide:
    """What `qkanc.train_guide` and `qkanc.load_guide` return."""

    guide: Guide = field(repr=False)

    def __str__(self) -> str:
        training = self.guide.training
        maps = ", ".join(training.maps)
        return f"{self.guide.network}, trained by {training.searches:,} searches on {maps}"

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write the file that `agent = saved(...)` names."""
        check_guide_output(path, force)
        guide_file.save(self.guide, path)

    def plot(self, path: PathLike) -> None:
        """Draw the curves, in the format that the file's extension names."""
        from qkanc.circuits.guides.curves import plot_curves

        plot_curves(self.guide, path)

    def trials(self, *maps: Any) -> Iterator[dict[str, Any]]:
        """On each map, the mean two-qubit gates for new random states, with and without it."""
        for name, device in _devices(maps).items():
            with serial_blas:
                yield {"map": name, **evolution.tried(self.guide, device)}


def check_guide_output(path: PathLike, force: bool) -> None:
    if check_output(path, (), [".qkm"], "a guide") and not (force or guide_file.is_guide(path)):
        hint = "name another file to write, or replace this one with `--force` (`force=True`)"
        raise InputError(
            "this file is not a guide, and would be lost", Place(os.fspath(path)), hint
        )


def load_guide(path: PathLike | None = None) -> CircuitGuide:
    """A saved guide, or the one that comes with qkanc."""
    return CircuitGuide(guide_file.load(guide_file.SHIPPED if path is None else path))


def train_guide(
    *maps: Any,
    searches: int | None = None,
    width: int = evolution.WIDTH,
    network: Literal["kan", "mlp"] = "kan",
    start: CircuitGuide | None = None,
    seed: int = 0,
) -> CircuitGuide:
    """Train a guide on random stabiliser states on these maps, by beams of this `width`.

    A map is text such as "grid(4, 5)", a list of pairs, or Qiskit's `CouplingMap`. Left out,
    `searches` is as many as take about two minutes. With `start`, that guide's network trains on.
    """
    devices, seed = _devices(maps), as_seed(seed) or 0
    if not devices:
        raise InputError("there is no map to train on", hint='give one such as "grid(4, 5)"')
    if network not in DESIGNS:
        raise InputError(f"the network is {network!r}", hint=f"choose {' or '.join(DESIGNS)}")
    for name, value, low, high in (
        ("searches", 1 if searches is None else searches, 1, 10**8),
        ("width", width, 1, _WIDEST),
        ("seed", seed, 0, 2**62 - 1),
    ):
        if not (isinstance(value, Integral) and low <= value <= high):
            hint = f"give a whole number from {low} to {high:,}"
            raise InputError(f"`{name}` is {value!r}", hint=hint)
    with serial_blas:
        searches = searches or evolution.affordable([*devices.values()], width)
        training = Training(tuple(devices), int(searches), int(width), seed)
        begun = start.guide.network if start else DESIGNS[network]
        return CircuitGuide(evolution.evolved(begun, training, [*devices.values()]))


def _devices(maps: tuple[Any, ...]) -> dict[str, Device]:
    devices = {}
    for given in maps:
        coupling = block_of({"target": "bell", "coupling": given}).coupling
        if coupling is None:
            raise InputError(f"{given!r} is not a map", hint='give one such as "grid(4, 5)"')
        device, name = listed(coupling), str(coupling.value)
        if isinstance(coupling.value, tuple):
            name = str([[*pair] for pair in device.pairs])
        if not _FEWEST_QUBITS <= device.qubits <= MAX_STABILISER_QUBITS:
            limits = f"{_FEWEST_QUBITS} to {MAX_STABILISER_QUBITS}"
            message = f"a guide trains on {limits} qubits, and this map has {device.qubits:,}"
            raise InputError(message, hint="a guide from 20 qubits or so serves other sizes too")
        if apart := {*range(device.qubits)} - device.tree([0]).keys():
            message = f"this map has no path from qubit 0 to qubit {min(apart)}"
            raise InputError(message, hint="give each piece as a map, numbered from 0")
        devices[name] = device
    return devices
