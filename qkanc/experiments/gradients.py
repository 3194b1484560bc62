"""Timed gradient descent towards a goal, and the tuning of its learning rate."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import repeat
from math import inf, isfinite
from typing import Any

import numpy as np
import torch

from qkanc.base.seeds import derive
from qkanc.base.threads import serial_blas, thread_count
from qkanc.experiments.arena import Clock
from qkanc.experiments.torch_fit import Minibatch, TorchFit
from qkanc.experiments.trials import LEARNING_RATES, Limits, Method, Tuning

_MOMENTUM = 0.9
# L-BFGS needs a fixed function, so it makes some steps on each of a series of larger batches.
_LBFGS_BATCH_FACTOR, _LBFGS_STEPS_A_BATCH, _LBFGS_HISTORY = 4, 30, 20
# The objective is evaluated, untimed, whenever the step count has grown by this factor.
_LOOK_EVERY = 1.04
# A run that has arrived ends when a third of its steps, and at least ten, gained less than this.
_SETTLED = 0.005


@contextmanager
def torch_threads() -> Iterator[None]:
    """Give torch as many threads as the solvers have."""
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count())
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _EndOfRunError(Exception):
    """Leaves an optimiser in the middle of a step."""


@dataclass
class GradientRun:
    """One descent. `points` is the best model seen, and `arrival` the step and time of arriving."""

    fit: TorchFit
    clock: Clock
    limits: Limits
    ends_on_arrival: bool
    preparation: float = 0.0
    seconds: float = 0.0
    steps: int = 0
    value: float = inf
    points: np.ndarray = field(default_factory=lambda: np.empty(0))
    arrival: tuple[int, float] | None = None
    trace: list[tuple[float, float]] = field(default_factory=list)
    _since: float = 0.0
    _next_look: float = 0.0
    _last_gain: tuple[int, float] = (0, inf)

    def descend(
        self,
        method: Method,
        rate: float | None,
        start: np.ndarray,
        seed: int,
        full: Sequence[Minibatch] | None = None,
    ) -> "GradientRun":
        """Step until the run ends. `full` is the full batch, if it is already prepared."""
        fit, random = self.fit, np.random.default_rng(derive(seed, "batches"))
        fit.points = self.points = start
        began = self.clock()
        if method.is_full:
            supply: Iterator[Sequence[Minibatch]] = repeat(full or fit.whole())
        else:
            factor = _LBFGS_BATCH_FACTOR if method.optimiser == "lbfgs" else 1
            supply = ([batch] for batch in fit.minibatches(random, factor))
        batches = next(supply)
        self._since = self.clock()
        self.preparation = self._since - began
        with serial_blas, suppress(_EndOfRunError):
            if method.optimiser == "lbfgs":
                while True:
                    self._search_lines(batches, method.is_full)
                    batches = next(supply)
            optimiser = _optimiser(method.optimiser, fit.parameters, rate)
            while True:
                fit.backward(batches)
                optimiser.step()
                self._count_step()
                batches = next(supply)
        return self

    def _search_lines(self, batches: Sequence[Minibatch], is_full: bool) -> None:
        """Run L-BFGS on these batches. Each evaluation in its line search counts as a step."""

        def evaluate() -> float:
            value = self.fit.backward(batches)
            self._count_step()
            return value

        before = self.value
        torch.optim.LBFGS(
            self.fit.parameters,
            max_iter=self.limits.steps if is_full else _LBFGS_STEPS_A_BATCH,
            history_size=_LBFGS_HISTORY,
            tolerance_grad=0,
            tolerance_change=1e-12,
            line_search_fn="strong_wolfe",
        ).step(evaluate)
        if is_full:  # L-BFGS has stalled, so restart it with an empty history, or stop
            self._next_look = 0
            self._count_step()
            if not self.value < before * (1 - 1e-6):
                raise _EndOfRunError

    def _count_step(self) -> None:
        self.steps += 1
        if self.steps < min(self._next_look, self.limits.steps):
            return
        self.seconds += self.clock() - self._since
        self._next_look = self.steps * _LOOK_EVERY
        points = self.fit.points
        value = self.fit.goal.value(points)
        if value < self.value:
            self.value, self.points = value, points
        if value < self._last_gain[1] * (1 - _SETTLED):
            self._last_gain = self.steps, value
        self.trace.append((self.seconds, self.value))
        if self.arrival is None and value <= self.fit.goal.threshold:
            self.arrival = self.steps, self.seconds
        is_settled = self.steps - self._last_gain[0] >= max(self.steps / 3, 10)
        is_spent = self.steps >= self.limits.steps or self.seconds >= self.limits.seconds
        is_done = self.arrival is not None and (self.ends_on_arrival or is_settled)
        if is_done or is_spent or not isfinite(value):
            raise _EndOfRunError
        self._since = self.clock()


def descend(
    fit: TorchFit, clock: Clock, limits: Limits, ends_on_arrival: bool, *way: Any
) -> GradientRun:
    """Make a `GradientRun` and run it. `way` is the arguments of `GradientRun.descend`."""
    return GradientRun(fit, clock, limits, ends_on_arrival).descend(*way)


def _optimiser(name: str, parameters: Any, rate: float | None) -> Any:
    kind = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD, "adagrad": torch.optim.Adagrad}[name]
    return kind(parameters, lr=rate, fused=True, **{"momentum": _MOMENTUM} if name == "sgd" else {})


def tuned(fit: TorchFit, method: Method, seed: int, limits: Limits, clock: Clock) -> Tuning:
    """Choose the learning rate that arrives in the fewest steps, or else ends lowest.

    Every rate gets a short run, and if none arrives the best two get a longer one. Only the
    objective is used, so test rows play no part. L-BFGS has a line search, and needs no rate.
    """
    if method.optimiser == "lbfgs":
        return Tuning(None, True, 0.0)
    began, start, full = clock(), fit.random_points(seed), None
    if method.is_full:  # a large draw has all but the same gradient as the whole
        random = np.random.default_rng(derive(seed, "tuning"))
        full = [fit.draw(random)] if fit.is_large else fit.whole()
    # The likeliest go first, so that the others can be cut short.
    rates = sorted(LEARNING_RATES, key=lambda rate: abs(np.log(rate / 0.2)))
    for share in (1 / 8, 1 / 4):
        allowed = Limits(max(round(limits.steps * share), 1), limits.seconds * share)
        results = {}
        for rate in rates:
            run = descend(fit, clock, allowed, True, method, rate, start, seed, full)
            results[rate] = run.arrival[0] if run.arrival else inf, run.value
            if run.arrival:
                allowed = replace(allowed, steps=run.arrival[0])
        rates = sorted(results, key=results.__getitem__)[:2]
        if arrived := results[rates[0]][0] < inf:
            break
    return Tuning(rates[0], arrived, clock() - began)
