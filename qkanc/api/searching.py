"""Circuit search from Python."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.api.arguments import as_seed
from qkanc.api.checking import read_spec
from qkanc.base.errors import InputError, Place, QkancWarning
from qkanc.base.extras import require
from qkanc.base.files import PathLike
from qkanc.circuits.learning.episodes import Learning
from qkanc.circuits.learning.layers import CurveLayer, Dense
from qkanc.circuits.learning.network import QNetwork
from qkanc.circuits.result import SearchOutcome, learn, run
from qkanc.circuits.task.interchange import qiskit_circuit, stim_circuit, target_from
from qkanc.circuits.task.targets import TargetState
from qkanc.circuits.vocabulary import Search
from qkanc.language.spec import Spec

if TYPE_CHECKING:
    from qkanc.circuits.comparison import Contest

_SETTINGS = [each.name for each in fields(Search) if each.name not in ("target", "seed")]


def search(
    path: PathLike | None = None,
    *,
    source: str | None = None,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    target: Any = None,
    gates: Sequence[str] | str | None = None,
    coupling: Any = None,
    layout: Sequence[int] | str | None = None,
    objective: str | None = None,
    max_gates: int | None = None,
    fidelity: float | None = None,
    tolerance: float | None = None,
    noise: str | None = None,
    agent: str | None = None,
    effort: float | None = None,
) -> "SearchResult":
    """Carry out the `search` block of a file or of its `source`, or search for a `target`.

    `target` is a Qiskit circuit or state, a stim tableau or circuit, a list of generators, an array
    of amplitudes, or text such as "ghz(20)". The block's other settings are then keywords, as in
    `coupling="grid(5, 5)"` and `gates=["cz", "h", "s"]`.

    A target that is not reached is no error: see the result's `reached` and `fidelity`.
    """
    given = locals()
    settings = {name: given[name] for name in _SETTINGS if given[name] is not None}
    if target is None and not settings:
        return run_search_block(search_block(read_spec(path, source, params)), seed)
    if target is None or (path, source, params) != (None, None, None):
        hint = "set a file's `param` with `params=`"
        raise InputError("give a file, `source=`, or `target=` with its settings", hint=hint)
    state = None if isinstance(target, str) else target_from(target)
    settings = {"target": "bell" if state else target, **settings}  # `state` will replace it
    return run_search_block(block_of(settings), seed, state)


def block_of(settings: Mapping[str, Any]) -> Search:
    lines = (f"{name} = {_written(each)}" for name, each in settings.items() if each is not None)
    return search_block(read_spec(None, "\n".join(["search {", *lines, "}"])))


def _written(setting: Any) -> str:
    """A keyword's value in the language. Text is the language already."""
    if hasattr(setting, "get_edges"):  # Qiskit's CouplingMap
        setting = setting.get_edges()
    if isinstance(setting, str) or not hasattr(setting, "__len__"):
        return str(setting)
    return f"[{', '.join(map(_written, setting))}]"


def run_search_block(
    block: Search, seed: int | None, target: TargetState | None = None
) -> "SearchResult":
    outcome = run(block, as_seed(seed), target=target)
    if _hides_its_gates(outcome):
        message = (
            "Only the state that a program prepares from |0…0⟩ counts, and this state needs none "
            f"of its {'multi-qubit ' * bool(outcome.circuit.gates)}gates. The circuit found does "
            "not act like the program on other inputs: for that, use a transpiler."
        )
        warnings.warn(QkancWarning(message), stacklevel=3)
    return SearchResult(**vars(outcome))


def _hides_its_gates(outcome: SearchOutcome) -> bool:
    """Whether the target is a program whose state shows nothing of it, as an adder of zeros is."""
    circuit, given = outcome.circuit, outcome.problem.target.operations
    is_trivial = outcome.reached and not circuit.cx
    return is_trivial and any(len(each.qubits) > 1 or not circuit.gates for each in given)


def compare_agents(block: Search, seeds: range) -> "Contest":
    """Train the block's agent, and KANs and MLPs of like sizes, with each seed."""
    from qkanc.circuits.comparison import compare

    return compare(block, seeds)


def search_block(spec: Spec) -> Search:
    if spec.search is None or not isinstance(spec.search.value, Search):
        hint = "a file that trains a model goes to `qkanc.compile`"
        raise InputError("this file has no `search` block", Place(spec.file), hint)
    return spec.search.value


@dataclass(frozen=True)
class SearchResult(SearchOutcome):
    """What `qkanc.search` returns."""

    def _learned(self) -> Learning:
        return self.learning or self._learned_later

    @cached_property
    def _learned_later(self) -> Learning:
        """A network is trained when one is asked for, if the search had no need of one."""
        return learn(self.problem, self.seed)

    def to_qiskit(self) -> Any:
        """The circuit as a `qiskit.QuantumCircuit`."""
        return qiskit_circuit(self.circuit)

    def to_stim(self) -> Any:
        """A Clifford circuit as a `stim.Circuit`, whose `to_tableau()` gives its tableau."""
        return stim_circuit(self.circuit)

    def to_torch(self) -> Any:
        """The Q-network as a float64 torch module, from observations to each action's value."""
        return torch_network(self._learned().network)

    def plot(self, path: PathLike) -> None:
        """Draw the learning curves, in the format that the file's extension names."""
        from qkanc.circuits.learning.plots import plot_learning

        learning = self._learned()
        plot_learning({str(learning.network): [learning]}, path)


def torch_network(network: QNetwork) -> Any:
    torch = require("torch", "torch")
    if curves := [layer for layer in network.layers if isinstance(layer, CurveLayer)]:
        from qkanc.export.torch_layers import full_layer
        from qkanc.export.torch_module import layers_module

        return layers_module(
            [full_layer(c.curve, c.points, np.array([c.low, c.stretch])) for c in curves]
        )
    activations = {"relu": torch.nn.ReLU, "leaky_relu": torch.nn.LeakyReLU, "elu": torch.nn.ELU}
    modules = []
    for layer in network.layers:
        assert isinstance(layer, Dense)
        linear = torch.nn.Linear(layer.inputs, layer.outputs, dtype=torch.float64)
        linear.load_state_dict(
            {"weight": torch.tensor(layer.points[:, 0].T), "bias": torch.tensor(layer.bias)}
        )
        modules += [activations[layer.activation](), linear] if layer.activation else [linear]
    return torch.nn.Sequential(*modules)
