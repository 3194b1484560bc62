"""Any dimod sampler as a solver."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any
from warnings import warn

from qkanc.base.errors import Diagnostic, InputError, QkancWarning, suggest
from qkanc.solvers.contract import PURPOSES, Connection, Purpose, Sampler
from qkanc.solvers.dwave.declarations import Annealing, QpuSim
from qkanc.solvers.dwave.handed_in import (
    BUDGET_OPTIONS,
    composed,
    declaration,
    direct,
    paid_sampler,
    split_options,
    without_plain_embedding,
)
from qkanc.solvers.inprocess import InProcess

if TYPE_CHECKING:
    import dimod

_CHAIN_OPTIONS = {"reads", "chain_strength", "gauges", "side_by_side"}
_SCHEDULE_OPTIONS = {"reverse", "pause", "pause_at", "schedule"}


class DimodSampler(Sampler):
    """Wraps a dimod sampler. `parameters` go to each call of its `sample`.

    If it takes `initial_states`, its windows begin at the current model. With `warm=True` so does
    the exact BQM, and with `warm=False` nothing does.
    """

    name = "dimod"
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(
        self,
        sampler: Any,
        *,
        jobs: int | None = None,
        window: int | None = None,
        warm: bool | None = None,
        **parameters: Any,
    ) -> None:
        if not callable(getattr(sampler, "sample", None)) or isinstance(sampler, type):
            raise InputError(
                f"{sampler!r} is not a solver",
                hint='pass text such as "neal", or an instance of a dimod sampler',
            )
        counts = {"jobs": jobs} | {key: parameters.get(key) for key in ("reads", "num_reads")}
        for key, count in counts.items():
            if count is not None and count < 1:
                raise InputError(f"`{key}` is {count}", hint="give 1 or more, or leave it out")
        self.sampler, self.window, self.jobs = sampler, window, jobs or Annealing.jobs
        self._accepted = accepted = _accepted(sampler)
        self._paid = paid_sampler(_chain(sampler))
        self._is_direct = self._paid is without_plain_embedding(sampler, parameters)
        self._graph: Any = None if self._is_direct else _fixed_graph(sampler, accepted)
        self._chains: dict[str, Any] = {}
        if self._paid:
            self._declared, parameters = declaration(
                self._paid, parameters, None if self._is_direct else BUDGET_OPTIONS, jobs, window
            )
        if self._graph:
            ours = _CHAIN_OPTIONS | (_SCHEDULE_OPTIONS if "anneal_schedule" in accepted else set())
            self._chains, parameters = split_options(parameters, ours - accepted | {"num_reads"})
        if self._paid and "initial_states" in accepted:  # then each read is a state, and a job
            self._accepted = accepted - {"num_reads"}
            parameters |= {"num_reads": self._chains["reads"]} if "reads" in self._chains else {}
        self.parameters = parameters
        _check_names(sampler, parameters, accepted)
        can_warm = "initial_states" in accepted - set(parameters) and not self._graph
        if warm and not can_warm:
            raise InputError(
                f"{self} cannot be given `initial_states`",
                hint="leave `warm` out; on D-Wave's annealers, use `reverse=True`",
            )
        # A composite lists its child's parameters, even if it gives that child other variables.
        is_safe = "initial_states" in _signature(sampler) or len(list(_chain(sampler))) == 1
        windows: tuple[Purpose, ...] = ("window",) if can_warm and is_safe and warm is None else ()
        self._warm = PURPOSES if warm else windows

    def __str__(self) -> str:
        return type(self.sampler).__name__

    def connect(self) -> AbstractContextManager[Connection]:
        if self._is_direct:
            return direct(self._paid, self._declared, self.parameters)
        own = self._with_chains() if self._graph else self._as_it_is()
        fan_out = self.parameters.get("num_spin_reversal_transforms") or 1
        return (
            composed(own, self._paid, self._declared, fan_out) if self._paid else nullcontext(own)
        )

    def _solve(
        self, bqm: "dimod.BinaryQuadraticModel", seed: int, start: Any = None, **offered: Any
    ) -> "dimod.SampleSet":
        offered |= {"seed": seed, "initial_states": start}
        taken = {k: v for k, v in offered.items() if v is not None and k in self._accepted}
        return self.sampler.sample(bqm, **taken | self.parameters)

    def _as_it_is(self) -> Connection:
        import dimod

        if "chain_strength" in self._accepted:  # it embeds on a chip, whose default is one read
            solves = {
                purpose: partial(self._solve, num_reads=reads)
                for purpose, reads in Annealing.auto_reads.items()
            }
            solve = solves["result"]
            return InProcess(
                str(self), solve, self.jobs, self.window, 20_000, solves, 1, self._warm
            )
        window, limit = self.window or 64, 20_000
        if isinstance(self.sampler, dimod.ExactSolver):  # it lists every assignment
            window, limit = min(window, 12), 20
        return InProcess(str(self), self._solve, self.jobs, window, limit, warm=self._warm)

    def _with_chains(self) -> Connection:
        """The connection to a structured sampler, with the chains and parallel windows of `qpu`."""
        from qkanc.solvers.dwave.annealer import Annealer
        from qkanc.solvers.dwave.device import Device
        from qkanc.solvers.dwave.metered import Budget, Order

        nodes, properties = self._graph.nodelist, dict(self._graph.properties)
        numbered = all(isinstance(node, int) and node >= 0 for node in nodes)
        number = {node: node if numbered else index for index, node in enumerate(nodes)}
        node_of = {qubit: node for node, qubit in number.items()}
        properties["qubits"] = list(node_of)
        properties["couplers"] = [(number[a], number[b]) for a, b in self._graph.edgelist]
        if not numbered:
            properties.pop("topology", None)

        def machine(order: Order) -> "dimod.SampleSet":
            bqm = order.problem.to_bqm()
            bqm = bqm.relabel_variables({q: node_of[q] for q in bqm.variables}, inplace=False)
            state = {node_of[q]: s for q, s in order.parameters.get("initial_state", {}).items()}
            offered = order.parameters | {"initial_state": state or None}
            answer = self._solve(bqm, order.seed, **offered)
            return answer.relabel_variables({v: number[v] for v in answer.variables}, inplace=False)

        declared = QpuSim(jobs=self.jobs, window=self.window, **self._chains)
        settings = declared.settings(parameters=declared.anneal())
        device = Device.from_properties(str(self), properties)
        return Annealer(str(self), machine, Budget(self.jobs), device, settings)


def _chain(sampler: Any) -> Iterator[Any]:
    """The sampler, and those that it is composed of, outermost first."""
    yield sampler
    for child in getattr(sampler, "children", None) or [getattr(sampler, "child", None)]:
        if child is not None:
            yield from _chain(child)


def _accepted(sampler: Any) -> set[str]:
    """The parameters that it lists, and those that its methods name. OpenJij lists only two."""
    names = set(getattr(sampler, "parameters", None) or ())
    for each in _chain(sampler):
        names |= set(list(_signature(each))[1:]) - set(_catch_alls(each))
        if not _catch_alls(each):
            break
    return names


def _signature(sampler: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(sampler.sample).parameters


def _catch_alls(sampler: Any) -> list[str]:
    starred = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return [name for name, each in _signature(sampler).items() if each.kind in starred]


def _check_names(sampler: Any, parameters: Mapping[str, Any], accepted: set[str]) -> None:
    """Refuse what it cannot take, or a slip of the pen, of which dimod itself would only warn."""
    for key in sorted(set(parameters) - accepted):
        name, hint = type(sampler).__name__, suggest(key, sorted(accepted))
        is_slip = any(key in each for each in accepted) or get_close_matches(key, accepted, 1, 0.85)
        if is_slip or not _catch_alls(sampler):
            raise InputError(f"{name} has no parameter `{key}`", hint=hint)
        if accepted:
            message = f"{name} does not list `{key}`, and may ignore it"
            warn(QkancWarning(Diagnostic(message, hint=hint)), stacklevel=3)


def _fixed_graph(sampler: Any, accepted: set[str]) -> Any:
    """The sampler whose graph a BQM must lie on, or None if any BQM will do."""
    import dimod

    holders = [sampler] if "chain_strength" in accepted else _chain(sampler)
    return next((e for e in holders if isinstance(e, dimod.Structured) and e.nodelist), None)
