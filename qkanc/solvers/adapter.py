"""Any dimod sampler as a solver."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from qkanc.base.errors import InputError, suggest
from qkanc.solvers.contract import Connection, Sampler
from qkanc.solvers.inprocess import InProcess

if TYPE_CHECKING:
    import dimod


class DimodSampler(Sampler):
    """Wraps a dimod sampler. `parameters` go to each call of its `sample`."""

    name = "dimod"
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(
        self, sampler: Any, *, jobs: int = 60, window: int | None = None, **parameters: Any
    ) -> None:
        if not callable(getattr(sampler, "sample", None)) or isinstance(sampler, type):
            raise InputError(
                f"{sampler!r} is not a solver",
                hint='pass text such as "neal", or an instance of a dimod sampler',
            )
        accepted = getattr(sampler, "parameters", None)
        for key in parameters:
            if accepted is not None and key not in accepted:  # dimod itself would only warn
                raise InputError(
                    f"{type(sampler).__name__} has no parameter `{key}`",
                    hint=suggest(key, accepted),
                )
        self.sampler, self.parameters = sampler, parameters
        self.jobs, self.window = jobs, window

    def __str__(self) -> str:
        return type(self.sampler).__name__

    def connect(self) -> AbstractContextManager[Connection]:
        import dimod

        if isinstance(self.sampler, dimod.Structured):
            return nullcontext(self._embedding())
        window, limit = self.window or 64, 20_000
        if isinstance(self.sampler, dimod.ExactSolver):  # it lists every assignment
            window, limit = min(window, 12), 20
        return nullcontext(InProcess(str(self), self._solve, self.jobs, window, limit))

    def _solve(self, bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
        takes_seed = "seed" in (getattr(self.sampler, "parameters", None) or {})
        return self.sampler.sample(bqm, **({"seed": seed} if takes_seed else {}) | self.parameters)

    def _embedding(self) -> Connection:
        """The connection to a structured sampler, with the chains and parallel windows of `qpu`."""
        from qkanc.solvers.dwave.annealer import Annealer, Settings
        from qkanc.solvers.dwave.declarations import Annealing
        from qkanc.solvers.dwave.device import Device
        from qkanc.solvers.dwave.metered import Budget, Order

        nodes, properties = self.sampler.nodelist, dict(self.sampler.properties)
        numbered = all(isinstance(node, int) and node >= 0 for node in nodes)
        number = {node: node if numbered else index for index, node in enumerate(nodes)}
        node_of = {qubit: node for node, qubit in number.items()}
        properties["qubits"] = list(node_of)
        properties["couplers"] = [(number[a], number[b]) for a, b in self.sampler.edgelist]
        if not numbered:
            properties.pop("topology", None)

        def machine(order: Order) -> "dimod.SampleSet":
            bqm = order.problem.to_bqm()
            bqm = bqm.relabel_variables({q: node_of[q] for q in bqm.variables}, inplace=False)
            answer = self._solve(bqm, order.seed)
            return answer.relabel_variables({v: number[v] for v in answer.variables}, inplace=False)

        reads = dict.fromkeys(Annealing.auto_reads, 1)  # the sampler's own parameters decide
        settings = Settings(reads, self.window, Annealing.side_by_side)
        device = Device.from_properties(str(self), properties)
        return Annealer(str(self), machine, Budget(self.jobs), device, settings)
