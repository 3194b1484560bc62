"""The connection to Leap's hybrid BQM solver, which needs no embedding."""

from collections.abc import Mapping
from math import inf
from typing import Any

import dimod
import numpy as np

from qkanc.base.errors import InputError
from qkanc.solvers.contract import Bqms, Purpose, Start, WindowPlan
from qkanc.solvers.dwave.metered import Budget, Machine, Metered, Order
from qkanc.solvers.samples import samples_of

WINDOW, SIDE_BY_SIDE = 512, 16


class HybridConnection(Metered):
    """Joins the BQMs of a job into one BQM, whose variables are numbered in order."""

    def __init__(
        self,
        label: str,
        machine: Machine,
        budget: Budget,
        properties: Mapping[str, Any],
        time_limit: float | None,
        parameters: Mapping[str, Any],
    ) -> None:
        super().__init__(label, machine, budget)
        self._properties, self._time_limit, self._parameters = properties, time_limit, parameters
        longest = 3600 * properties.get("maximum_time_limit_hrs", inf)
        if time_limit is not None and time_limit > longest:
            raise InputError(f"`time_limit` is {time_limit:g} s, and {label} allows {longest:g} s")

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        size = min(wanted_variables, WINDOW)
        # Above about a thousand variables, the minimum charge for a job starts to grow.
        return WindowPlan(size, min(SIDE_BY_SIDE, 2 * WINDOW // max(size, 1)))

    def refusal(self, bqm: dimod.BinaryQuadraticModel) -> str | None:
        biases = bqm.num_variables + bqm.num_interactions
        for count, kind in (bqm.num_variables, "variables"), (biases, "biases"):
            if count > (limit := self._properties.get(f"maximum_number_of_{kind}", inf)):
                return f"the BQM has {count:,} {kind}, and {self.label} takes at most {limit:,}"
        return None

    def orders(self, bqms: Bqms, seed: int, purpose: Purpose, start: Start) -> list[Order]:
        linears, rows, columns, biases = [], [], [], []
        size = 0
        for bqm in bqms:
            binary = bqm.change_vartype(dimod.BINARY, inplace=False)
            linear, (row, column, bias), _ = binary.to_numpy_vectors(sort_labels=False)
            # Normalise each BQM, or the solver would neglect those with small biases.
            scale = max(np.abs(linear).max(), np.abs(bias).max(initial=0.0)) or 1.0
            linears.append(linear / scale)
            rows.append(row + size)
            columns.append(column + size)
            biases.append(bias / scale)
            size += len(linear)
        quadratic = tuple(map(np.concatenate, (rows, columns, biases)))
        whole = dimod.BinaryQuadraticModel.from_numpy_vectors(
            np.concatenate(linears), quadratic, 0.0, dimod.BINARY
        )
        sizes, times = np.transpose(self._properties["minimum_time_limit"])
        least = float(np.interp(size, sizes, times))
        seconds = least if self._time_limit is None else self._time_limit
        if seconds < least:
            raise InputError(
                f"`time_limit` is {seconds:g} s, and {self.label} needs at least {least:g} s "
                f"for {size:,} variables",
                hint="leave it out to get the least",
            )
        return [Order(whole, {"time_limit": seconds, **self._parameters}, seconds, seed, None)]

    def read(self, bqms: Bqms, way_back: Any, answer: dimod.SampleSet) -> list[dimod.SampleSet]:
        return split_answer(bqms, answer)


def split_answer(bqms: Bqms, answer: dimod.SampleSet) -> list[dimod.SampleSet]:
    """Split the samples of the joined BQM into a sample set for each original BQM."""
    ones = answer.record.sample[:, np.argsort(list(answer.variables))] > 0
    shares = np.split(ones, np.cumsum([bqm.num_variables for bqm in bqms])[:-1], axis=1)
    return [
        samples_of(bqm, share, num_occurrences=answer.record.num_occurrences)
        for bqm, share in zip(bqms, shares, strict=True)
    ]
