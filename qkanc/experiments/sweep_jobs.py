"""One point of a sweep, in a form that can be sent to another process."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from qkanc.api.checking import task_from_statistics, task_of, with_solve
from qkanc.api.models import Problem
from qkanc.api.runs import whole_run
from qkanc.api.searching import run_search_block, search_block
from qkanc.base.errors import Place, QkancError
from qkanc.data import Pick
from qkanc.language import Expression, Scope
from qkanc.language.checker import check_scope
from qkanc.language.spec import EdgeOptions, HoldoutSpec, Spec
from qkanc.model.fitted import Fitted
from qkanc.model.recipe import recipe_of
from qkanc.network.network import Network
from qkanc.statistics.sums import Statistics
from qkanc.strategies.contract import needs_exact_bqm
from qkanc.training.task import Task

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Setup:
    """What all points share. `sets` replaces the file's, and `solve` its solver and strategy."""

    scope: Scope
    sets: Mapping[str, str]
    solve: Mapping[str, str | None]
    seed: int | None

    def spec_at(self, point: Mapping[str, str]) -> Spec:
        params = {name: Expression(text) for name, text in point.items()}
        return with_solve(check_scope(self.scope, params), **self.solve)

    def lacks_validation(self, spec: Spec) -> bool:
        return "validation" not in {**spec.data.sets, **self.sets}

    def task_at(self, spec: Spec, cluster: Any = None) -> Task:
        """Validation rows are held out if there are none. Test rows are set aside, and dropped."""
        sets: dict[str, Any] = dict(self.sets)
        if self.lacks_validation(spec) and not any(t.set == "validation" for t in spec.objective):
            test = sets.get("test", spec.data.sets.get("test"))
            pick: Pick = test.pick if isinstance(test, HoldoutSpec) else "random"
            sets["validation"] = HoldoutSpec(VALIDATION_SHARE, pick, Place(spec.file))
        task = task_of(spec, sets, self.seed, cluster)
        return replace(task, sets={name: own for name, own in task.sets.items() if name != "test"})


def statistics_key(spec: Spec, seed: int | None) -> tuple[Any, ...]:
    """Equal for files that differ only in encodings, shapes, weights or solvers."""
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
    return replace(spec.model, layers=()), layers, rows, kind


@dataclass(frozen=True)
class Summed:
    """A network of a point's curves, the statistics of its sets, and how many rows it trains on."""

    network: Network
    statistics: Mapping[str, Statistics]
    rows: int


@dataclass(frozen=True)
class Job:
    """With `summed`, no row is read."""

    setup: Setup
    point: Mapping[str, str]
    summed: Summed | None = None


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    has_bqm: bool


def carry_out(job: Job) -> Trained | dict[str, Any] | QkancError:
    """A model, or a search's figures. An error is one point's, so it is handed back."""
    try:
        spec = job.setup.spec_at(job.point)
        return _search(spec, job.setup.seed) if spec.search else _train(spec, job)
    except QkancError as error:
        return error


def _train(spec: Spec, job: Job) -> Trained:
    if (summed := job.summed) is None:
        task = job.setup.task_at(spec)
    else:
        seed = job.setup.seed
        task = task_from_statistics(spec, summed.network, summed.statistics, summed.rows, seed)
    fitted = whole_run(Problem(task))
    return Trained(replace(fitted, statistics={}), task.why_no_bqm() is None)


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
