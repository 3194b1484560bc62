"""Meters the jobs that a user's composite sends, whatever it does before and after them."""

from typing import Any

import dimod
import numpy as np

from qkanc.base.seeds import derive
from qkanc.solvers.contract import (
    Bqms,
    BudgetSpentError,
    Connection,
    Observer,
    Purpose,
    Start,
    WindowPlan,
)
from qkanc.solvers.dwave.declarations import Hybrid, Remote
from qkanc.solvers.dwave.journal import Journalled
from qkanc.solvers.dwave.limits import checked_limits
from qkanc.solvers.dwave.metered import Budget, Metered, Order
from qkanc.solvers.dwave.physical import Ising
from qkanc.solvers.samples import samples_of, without_arrays


class OnQubits(Metered):
    """Sends one BQM that is already on the chip's qubits, with Ocean's `parameters`."""

    def __init__(self, machine: Journalled, budget: Budget) -> None:
        super().__init__(f"qpu ({machine.sampler.solver.name})", machine, budget)
        self._sampler = machine.sampler
        self.parameters: dict[str, Any] = {}

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        return WindowPlan(wanted_variables, 1)

    def refusal(self, bqm: dimod.BinaryQuadraticModel) -> str | None:
        return None

    def orders(self, bqms: Bqms, seed: int, purpose: Purpose, start: Start) -> list[Order]:
        (bqm,) = bqms
        spins = bqm.change_vartype(dimod.SPIN, inplace=False)
        h, (rows, columns, j), _ = spins.to_numpy_vectors(sort_labels=False)
        problem = Ising(np.array(list(bqm.variables)), h, np.column_stack([rows, columns]), j)
        cost = checked_limits(self._sampler, self.parameters)["cost"]
        seconds = cost(len(h), self.parameters.get("num_reads", 1))
        return [Order(problem, self.parameters, seconds, seed, None)]

    def read(self, bqms: Bqms, way_back: Any, answer: dimod.SampleSet) -> list[dimod.SampleSet]:
        on = answer.record.sample[:, list(map(answer.variables.index, bqms[0].variables))] > 0
        return [samples_of(bqms[0], on, num_occurrences=answer.record.num_occurrences)]


class MeteredComposite(Observer):
    """A connection to a composite, with the budget and the figures of the jobs under it.

    `fan_out` is how many jobs one call is expected to send. After a call it is as many as that did.
    """

    def __init__(
        self, outer: Connection, machine: Journalled, declared: Remote, fan_out: int
    ) -> None:
        super().__init__(outer)
        self._child = (
            declared.connection(machine)
            if isinstance(declared, Hybrid)
            else OnQubits(machine, Budget(declared.jobs, declared.seconds))
        )
        self._solver, self._fan_out = machine.sampler.solver, fan_out
        self._seed = self._sent = 0

    @property
    def jobs_left(self) -> int:
        return min(self._inner.jobs_left, self._child.jobs_left // self._fan_out)

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        return self._inner.plan_windows(wanted_variables, few_bits)

    def refusal(self, bqm: dimod.BinaryQuadraticModel) -> str | None:
        return self._inner.refusal(bqm)

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> list[dimod.SampleSet]:
        if not self.jobs_left:  # or its first jobs would be paid for, and then lost
            raise BudgetSpentError(
                f"the composite sends {self._fan_out} at a time, which would pass the budget of "
                f"{self._child.budget}",
                hint="raise `jobs` or `seconds` of `DimodSampler`",
            )
        self._seed, self._sent = seed, 0
        answers = self._inner.sample(bqms, seed, purpose, start)
        self._fan_out = self._sent or self._fan_out
        return answers

    def sample_child(self, bqm: dimod.BinaryQuadraticModel, **parameters: Any) -> dimod.SampleSet:
        """What the composite gets in place of its sampler's own `sample`."""
        if isinstance(self._child, OnQubits):
            if not self._solver.check_problem(
                bqm.linear, bqm.quadratic
            ):  # a composite may expect it
                raise dimod.exceptions.BinaryQuadraticModelStructureError("the BQM is not embedded")
            self._child.parameters = without_arrays(parameters)
        self._sent += 1
        return self._child.sample([bqm], derive(self._seed, self._sent))[0]

    def usage(self) -> dict[str, object]:
        return self._child.usage() | {"warm_start": bool(self._inner.usage().get("warm_start"))}
