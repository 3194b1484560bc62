"""One point of a sweep, in a form that can be sent to another process."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qkanc.api.arguments import as_builtin
from qkanc.api.checking import task_from_statistics, task_of, with_solve
from qkanc.api.models import Problem
from qkanc.api.runs import whole_run
from qkanc.api.searching import run_search_block, search_block
from qkanc.base.errors import InputError, Place, QkancError
from qkanc.data import Pick
from qkanc.experiments.repeats import Repeats, samplers_among
from qkanc.language import Expression, Scope
from qkanc.language.checker import check_scope
from qkanc.language.spec import EdgeOptions, HoldoutSpec, Spec
from qkanc.losses import Loss
from qkanc.model.fitted import Fitted
from qkanc.model.recipe import recipe_of
from qkanc.network.network import Network
from qkanc.solvers.contract import Solver
from qkanc.solvers.lattice import LatticeSolver
from qkanc.statistics.sums import Statistics
from qkanc.strategies.contract import needs_exact_bqm
from qkanc.training.task import Task

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Setup:
    """What all the points of a sweep share. `sets` and `solve` override those of the file.

    With `repeats`, `lattice` trains each point, and `solvers` or the file's sample its exact BQM.
    """

    scope: Scope
    sets: Mapping[str, str]
    solve: Mapping[str, str | None]
    seed: int | None
    repeats: Repeats | None = None
    solvers: Sequence[str] = ()

    def spec_at(self, point: Mapping[str, str]) -> Spec:
        params = {name: Expression(text) for name, text in point.items()}
        return with_solve(check_scope(self.scope, params), **self.solve)

    def solvers_at(self, spec: Spec) -> list[Solver]:
        """The solver that trains a point, or with `repeats` the samplers that it is sent to."""
        named = [as_builtin(spec.scope, each, "solver") for each in self.solvers]
        solvers = named or [recipe_of(spec, self.seed).solver]
        if not self.repeats:
            return solvers
        if samplers := samplers_among(solvers):
            return list(samplers)
        hint = "name one or more, as in `--solver neal --solver tabu`"
        raise InputError("there is no sampler to repeat", Place(spec.file), hint)

    def lacks_validation(self, spec: Spec) -> bool:
        return "validation" not in {**spec.data.sets, **self.sets}

    def task_at(self, spec: Spec, cluster: Any = None) -> Task:
        """A point's task. Validation rows are held out if there are none; test rows are dropped."""
        sets: dict[str, Any] = dict(self.sets)
        if self.lacks_validation(spec) and not any(t.set == "validation" for t in spec.objective):
            test = sets.get("test", spec.data.sets.get("test"))
            pick: Pick = test.pick if isinstance(test, HoldoutSpec) else "random"
            sets["validation"] = HoldoutSpec(VALIDATION_SHARE, pick, Place(spec.file))
        task = task_of(spec, sets, self.seed, cluster)
        if self.repeats and (reason := task.why_no_bqm()):
            message = f"repeats need an exact BQM, and this model has none: {reason[0]}"
            raise InputError(
                message, Place(spec.file), f"give one `--solver` alone, or {reason[1]}"
            )
        return replace(task, sets={name: own for name, own in task.sets.items() if name != "test"})


def statistics_key(spec: Spec, seed: int | None) -> tuple[Any, ...]:
    """A key that is equal for specs that differ only in encodings, shapes, weights or solvers."""
    assert spec.model

    def kept(options: EdgeOptions) -> Hashable:
        return options.curve, options.scale

    layers = tuple(
        (
            layer.width_in,
            layer.width_out,
            kept(layer.options),
            tuple((rule.sources, rule.targets, kept(rule.options)) for rule in layer.rules),
        )
        for layer in spec.model.layers
    )
    recipe = recipe_of(spec, seed)
    rows = tuple(spec.data.sets.items()), recipe.weight, recipe.seed
    kind = recipe.loss, needs_exact_bqm(recipe.strategy)
    may_be_logged = spec.has_default_objective and not spec.model.has_ranges
    shaping = layers or recipe.terms  # layers that are left out are chosen under the objective
    # A budget chooses the curves to suit the encodings and the objective.
    model = (spec.model, recipe.terms) if spec.model.budget else replace(spec.model, layers=())
    return model, shaping, rows, kind, may_be_logged


@dataclass(frozen=True)
class Summed:
    """What points with the same curves share: a network, its sets' statistics, the row count."""

    network: Network
    statistics: Mapping[str, Statistics]
    rows: int
    loss: Loss


@dataclass(frozen=True)
class PointJob:
    """The work of one point of a sweep. With `summed`, no row is read."""

    setup: Setup
    point: Mapping[str, str]
    summed: Summed | None = None


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    has_bqm: bool
    control: float | None
    repeats: dict[str, Any] | None


def carry_out(job: PointJob) -> Trained | dict[str, Any] | QkancError:
    """Train or search at one point. An error is returned, not raised, so the sweep goes on."""
    try:
        spec = job.setup.spec_at(job.point)
        return _search(spec, job.setup.seed) if spec.search else _train(spec, job)
    except QkancError as error:
        return error


def _train(spec: Spec, job: PointJob) -> Trained:
    if (summed := job.summed) is None:
        task = job.setup.task_at(spec)
    else:
        seed = job.setup.seed
        task = task_from_statistics(
            spec, summed.network, summed.statistics, summed.rows, summed.loss, seed
        )
    problem, repeats = Problem(task), job.setup.repeats
    run = whole_run(problem, LatticeSolver() if repeats else None)
    samplers = samplers_among(job.setup.solvers_at(spec))
    return Trained(
        replace(run.fitted, statistics={}),
        task.why_no_bqm() is None,
        run.control(),
        repeats.measure(problem, samplers, task.recipe.seed) if repeats else None,
    )


def _search(spec: Spec, seed: int | None) -> dict[str, Any]:
    from qkanc.circuits.result import figures

    outcome = run_search_block(search_block(spec), seed)
    spectrum, energy = outcome.problem.target.spectrum, outcome.energy
    error = energy - spectrum.lowest if spectrum and energy is not None else 1 - outcome.fidelity
    return {
        **figures(outcome.best),
        "error": max(round(error, 12), 0.0),  # rounding must not rank exact circuits
        "reached": outcome.reached,
        "episodes": outcome.episodes,
        "seconds": outcome.seconds,
    }
