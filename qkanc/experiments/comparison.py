"""One network and one objective, by each solver, by least squares and by gradient descent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import process_time
from typing import Any

import numpy as np

from qkanc.api.models import Problem
from qkanc.api.runs import Run, whole_run
from qkanc.base import progress
from qkanc.base.errors import QkancError
from qkanc.base.extras import MissingExtraError, require
from qkanc.base.threads import serial_blas, thread_count
from qkanc.experiments.arena import WITHIN, Arena, Goal, quickest
from qkanc.experiments.repeats import Repeats, samplers_among
from qkanc.experiments.trials import LEARNING_RATES, Family, Limits, Method, Trial, Tuning, summary
from qkanc.experiments.wording import HELPED, labelled
from qkanc.fitting.descent import descend, start_fit
from qkanc.model.fitted import Fitted
from qkanc.solvers.contract import Sampler, Solver
from qkanc.solvers.dwave.declarations import Remote
from qkanc.solvers.lattice import LatticeSolver
from qkanc.strategies.contract import needs_exact_bqm

DEFAULT = LatticeSolver()


@dataclass
class Comparison:
    """Runs several methods on one problem, over several seeds.

    `run` fills `trials`, keyed by each method's name and family, and `notes` on what was left out.
    """

    arena: Arena
    seeds: Sequence[int]
    solvers: Sequence[Solver]
    methods: Sequence[Method]
    limits: Limits = field(default_factory=Limits)
    trials: dict[tuple[str, Family], list[Trial]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    goals: dict[int, Goal] = field(default_factory=dict)
    names: dict[Solver, str] = field(default_factory=dict)  # of the solvers that could run

    def run(self) -> "Comparison":
        if self.methods:
            try:
                require("torch", "torch")
            except MissingExtraError as error:
                hint = error.diagnostics[0].hint
                self.notes.append(f"the gradient methods need torch, which is missing; {hint}")
                self.methods = []
        work = list(self._work())
        with progress.task("Comparing", len(work)) as advance:
            for each in work:
                each()
                advance(1)
        return self

    def _work(self) -> Iterator[Callable[[], None]]:
        for solver in dict.fromkeys([DEFAULT, *self.solvers]):
            yield partial(self._solver, solver)
        task = self.arena.task
        if task.network.wiring.depth == 1 and task.recipe.loss.is_squared_error:
            yield self._least_squares
        yield from (partial(self._gradient, method) for method in self.methods)

    def _solve(self, solver: Solver, seed: int) -> tuple[Problem, Run, float, float]:
        clock = self.arena.clock
        began = clock()
        # The baseline is the default solver, even if the file asks for `stepwise`.
        is_plain = solver == DEFAULT and not needs_exact_bqm(self.arena.task.recipe.strategy)
        problem = self.arena.fresh_problem(seed, **({"strategy": None} if is_plain else {}))
        prepared = clock()
        run = whole_run(problem, solver)
        return problem, run, prepared - began, clock() - prepared

    def _warm_up(self, solver: Solver) -> None:
        """Keep imports and compilation out of the times. The classical fit is warm already."""
        if not isinstance(solver, Sampler):
            self._solve(solver, self.seeds[0])
        elif not isinstance(solver, Remote):
            import dimod

            with solver.connect() as connection:
                connection.plan_windows(2 * self.arena.task.network.wiring.size)
                connection.sample([dimod.generators.ran_r(1, 2, seed=0)], 0, "window")

    def _solver(self, solver: Solver) -> None:
        try:
            self._warm_up(solver)
            for seed in self.seeds:
                solve = partial(self._solve, solver, seed)
                problem, run, preparation, solving = (
                    solve() if isinstance(solver, Remote) else quickest(solve)
                )
                fitted = run.fitted
                if solver == DEFAULT:
                    self.goals[seed] = Goal.of(fitted, problem)
                details = {"stages": list(map(vars, fitted.outcome.stages))}
                value = self.goals[seed].value(fitted.points)
                trial = self._outright(seed, preparation, solving, value, fitted, details)
                if (control := run.control()) is not None:
                    arrived = control <= self.goals[seed].threshold
                    trial = replace(trial, control=control, control_arrived=arrived)
                is_helped = run.is_helped and isinstance(solver, Sampler)
                name = labelled(solver) + HELPED * is_helped
                name = self.names.setdefault(solver, name)
                self.trials.setdefault((name, "solver"), []).append(trial)
        except QkancError as error:
            if solver == DEFAULT:
                raise
            self.notes.append(f"{solver} could not run: {error.diagnostics[0].message}")

    def _outright(
        self,
        seed: int,
        preparation: float,
        solving: float,
        value: float,
        model: Fitted,
        details: Any,
    ) -> Trial:
        """The trial of a method that yields only a final model, so its trace has one entry."""
        total, goal = preparation + solving, self.goals[seed]
        arrival = total if value <= goal.threshold else None
        trace = [(total, _ratio(value, goal))]
        metrics = self.arena.metrics(model)
        return Trial(seed, preparation, 0.0, solving, arrival, value, metrics, trace, details)

    def _fit_linear(self, seed: int) -> tuple[np.ndarray, float, float]:
        goal, clock = self.goals[seed], self.arena.clock
        wiring, began = goal.objective.wiring, clock()
        objective = replace(goal.objective, loss=self.arena.fresh_problem(seed).driver.loss)
        prepared = clock()
        reach = np.where(goal.in_use[wiring.edge_of_point], np.inf, 0.0)
        bounds = np.where(wiring.is_rise, 0.0, -reach), reach
        fit = start_fit(objective, np.zeros(wiring.size), bounds)
        with serial_blas:
            descend(fit, sweeps=50, tolerance=1e-7)
        return wiring.to_points(fit.coordinates), prepared - began, clock() - prepared

    def _least_squares(self) -> None:
        trials = self.trials["least squares", "least squares"] = []
        for seed, goal in self.goals.items():
            points, *times = quickest(partial(self._fit_linear, seed))
            value, model = goal.value(points), goal.model(points)
            trials.append(self._outright(seed, times[0], times[1], value, model, {}))

    def _gradient(self, method: Method) -> None:
        from qkanc.experiments.gradients import torch_threads

        trials, tuning = [], None
        with torch_threads():
            for seed in self.seeds:
                trial, tuning = self._descend(method, seed, tuning)
                trials.append(trial)
        self.trials[str(method), "gradient"] = trials

    def _survey(self, seed: int) -> float:
        """The time to find the inputs' domains, which every method needs."""
        began = self.arena.clock()
        self.arena.fresh_task(seed)
        return self.arena.clock() - began

    def _descend(self, method: Method, seed: int, earlier: Tuning | None) -> tuple[Trial, Tuning]:
        """Run a gradient method on one seed, and return its trial and its tuning.

        The learning rate is tuned anew, unless the `earlier` tuning never arrived: that would use
        up the limits again.
        """
        from qkanc.experiments.gradients import descend as gradient_descent
        from qkanc.experiments.gradients import tuned
        from qkanc.experiments.torch_fit import TorchFit

        goal, clock = self.goals[seed], self.arena.clock
        fit = TorchFit(goal, self.arena.tables)
        start = fit.random_points(seed)
        if seed == self.seeds[0]:  # torch loads much on an optimiser's first step
            gradient_descent(
                fit, clock, Limits(steps=2), True, replace(method, is_full=False), 0.01, start, seed
            )
        if (tuning := earlier) is None or tuning.arrived:
            tuning = tuned(fit, method, seed, self.limits, clock)
        rate = tuning.rate
        surveying = quickest(partial(self._survey, seed))
        run = quickest(
            partial(gradient_descent, fit, clock, self.limits, False, method, rate, start, seed)
        )
        preparation = surveying + run.preparation
        trial = Trial(
            seed,
            preparation,
            tuning.seconds,
            run.seconds,
            run.arrival and preparation + run.arrival[1],
            goal.value(run.points),
            self.arena.metrics(goal.model(run.points)),
            [(preparation + seconds, _ratio(value, goal)) for seconds, value in run.trace],
            {
                "learning_rate": rate,
                "steps": run.steps,
                "arrival_step": run.arrival and run.arrival[0],
            },
        )
        return trial, tuning

    def repeats(self, repeats: Repeats) -> dict[str, Any] | None:
        """The samplers' figures on the first seed's exact BQM, if there are both."""
        samplers = samplers_among(self.names)
        if not samplers:
            return None
        if reason := self.arena.task.why_no_bqm():
            self.notes.append(f"there is no exact BQM to take a time to solution on: {reason[0]}")
            return None
        measured = repeats.measure(self.arena.fresh_problem(self.seeds[0]), samplers, self.seeds[0])
        self.notes += measured.pop("failures")
        return measured

    def summary(self) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        methods = [summary(name, family, trials) for (name, family), trials in self.trials.items()]
        arrivals = {each["method"]: each["seconds"]["arrival"]["median"] for each in methods}
        for each in methods:
            own = arrivals[each["method"]]
            each["times_slower"] = own and own / max(arrivals[str(DEFAULT)], 1e-9)
        arrived = [
            each for each in methods if each["family"] == "gradient" and each["times_slower"]
        ]
        fastest = min(arrived, key=lambda each: each["times_slower"], default=None)
        task = self.arena.task
        return {
            "file": self.arena.spec.file,
            "rows": task.training_rows,
            "classes": bool(task.network.target.labels),
            "seeds": list(self.seeds),
            "threads": thread_count(),
            "clock": "CPU" if self.arena.clock is process_time else "wall",
            "within": WITHIN,
            "limits": vars(self.limits),
            "learning_rates": list(LEARNING_RATES),
            "methods": methods,
            "fastest_gradient": fastest
            and {key: fastest[key] for key in ("method", "times_slower")},
            "notes": self.notes,
        }


def _ratio(value: float, goal: Goal) -> float:
    return value * (1 + WITHIN) / goal.threshold
