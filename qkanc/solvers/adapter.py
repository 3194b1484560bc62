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
        self, sampler: Any, *, jobs: int = 60, window: int = 64, **parameters: Any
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

        sampler, window, limit = self.sampler, self.window, 20_000
        takes_seed = "seed" in (getattr(sampler, "parameters", None) or {})
        if isinstance(sampler, dimod.ExactSolver):  # it lists every assignment
            window, limit = min(window, 12), 20

        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            target = sampler
            if isinstance(sampler, dimod.Structured):
                from dwave.system import EmbeddingComposite

                target = EmbeddingComposite(sampler, embedding_parameters={"random_seed": 0})
            return target.sample(bqm, **({"seed": seed} if takes_seed else {}) | self.parameters)

        return nullcontext(InProcess(str(self), solve, self.jobs, window, limit))
