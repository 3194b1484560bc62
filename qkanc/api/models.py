"""`Problem` and `Model`. They share a file because each can make the other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload
from warnings import warn

import numpy as np

from qkanc.api.arguments import (
    Data,
    Params,
    Scheduler,
    SolverLike,
    StrategyLike,
    as_builtin,
    as_cluster,
    as_data,
    as_seed,
)
from qkanc.api.changes import changed_spec, named_batches, solver_for
from qkanc.api.guards import check_saving
from qkanc.api.refitting import with_test_score
from qkanc.api.vocabulary import BUILTINS
from qkanc.base.builtin import Builtin
from qkanc.base.errors import (
    Diagnostic,
    InputError,
    Interrupted,
    Note,
    Place,
    QkancWarning,
    RowsWarning,
    UnfinishedRunWarning,
)
from qkanc.base.files import PathLike
from qkanc.base.threads import serial_blas, using_threads
from qkanc.data import Selection, Source
from qkanc.language.spec import Spec
from qkanc.lowering.stamps import shape_of
from qkanc.model import model_file
from qkanc.model.choice import Choice
from qkanc.model.fitted import Fitted, Metrics
from qkanc.model.history import BatchError
from qkanc.model.intervals import Intervals
from qkanc.model.journal import Stage
from qkanc.model.one_row import OneRow
from qkanc.model.prediction import Predictor
from qkanc.model.privacy import for_prediction
from qkanc.model.sets import labelled_rows, open_for, weight_in
from qkanc.network.rows import Tally, count_lines
from qkanc.solvers.contract import Solver
from qkanc.solvers.lattice import LatticeSolver
from qkanc.training.cautions import costly_rounding, flattened

if TYPE_CHECKING:
    import dimod

    from qkanc.export.c_integer import IntegerC
    from qkanc.export.scorecard_text import Scorecard
    from qkanc.model.contributions import Contributions
    from qkanc.model.cross_validation import CrossValidation
    from qkanc.report.explanation import Explanation
    from qkanc.report.layout import Page
    from qkanc.report.prediction import RowExplanation
    from qkanc.report.svg import Picture
    from qkanc.retraining.updating import BatchChange
    from qkanc.training.task import Task


class Problem:
    """An objective over a lattice of models. Made by `qkanc.compile`."""

    def __init__(self, task: "Task", threads: int | None = None) -> None:
        from qkanc.training.driver import Driver  # a model that only predicts needs no SciPy

        self.task, self._threads = task, threads
        with using_threads(threads):
            self.driver = Driver(task)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows and their statistics, but not the kernels or the cluster."""
        held_out = self.task.held_out and replace(self.task.held_out, cluster=None)
        task = replace(
            self.task, statistics=self.driver.statistics, cluster=None, held_out=held_out
        )
        return Problem, (task, self._threads)

    def __repr__(self) -> str:
        return f"<qkanc.Problem {self.task.network.widths}>"

    @property
    def warnings(self) -> list[Diagnostic]:
        """What is legal but unwise in the model file or its rows."""
        return list(self.task.warnings)

    @property
    def lower_bound(self) -> float | None:
        """No control points of this network give a lower objective. None without statistics."""
        return self.driver.loss.lower_bound

    @property
    def bqm(self) -> "dimod.BinaryQuadraticModel":
        """The exact BQM: the energy of a model's sample is its objective."""
        return self.driver.lower().bqm

    @property
    def hubo(self) -> "dimod.BinaryPolynomial":
        """The energy of `bqm` in the bits alone, with products in place of the auxiliaries."""
        from qkanc.lowering.hubo import hubo

        return hubo(self.driver.lower())

    def solve(
        self,
        solver: SolverLike | None = None,
        *,
        strategy: StrategyLike | None = None,
        seed: int | None = None,
        record: PathLike | None = None,
        replay: PathLike | None = None,
    ) -> "Model":
        """Train. `solver` is text such as "neal(reads = 200)", or any dimod sampler.

        `record` names a new file for every BQM, sample set and seed; `replay` reads one.
        Ctrl-C raises `qkanc.Interrupted`, whose `model` is the best so far.
        """
        from qkanc.solvers.recording import with_recording

        scope, recipe = self.task.scope, self.task.recipe
        chosen = as_builtin(scope, solver, "solver") or recipe.solver
        named = as_builtin(scope, strategy, "strategy") or recipe.strategy
        fitted = self._trained(with_recording(chosen, record, replay), named, seed)
        if self.task.held_out and not fitted.outcome.interrupted:
            with using_threads(self._threads):
                fitted = with_test_score(fitted, self.task.held_out, as_seed(seed))
        # Save the solver with the model only if it is a built-in, which a model file can name.
        own = chosen if type(chosen) in BUILTINS else LatticeSolver()
        return _finished(Model(replace(fitted, recipe=replace(recipe, solver=own, strategy=named))))

    def cross_validate(self, folds: int = 5, solver: SolverLike | None = None) -> "CrossValidation":
        """Train from the start without each fold of the training rows, and score on that fold.

        With a holdout of the `last` rows, a fold is trained on the rows before it. A solver that
        spends D-Wave time is used only if it is given here, and then each fold has its budget.
        """
        from qkanc.training.folds import cross_validate

        chosen, stand_in = solver_for(self.task, as_builtin(self.task.scope, solver, "solver"))
        if stand_in:
            warn(Note(f"in the folds, {stand_in.message}"), stacklevel=2)
        with using_threads(self._threads):
            return cross_validate(self.task.held_out or self.task, folds, chosen)

    def _trained(self, solver: Solver, strategy: Builtin | None, seed: int | None) -> Fitted:
        if (seed := as_seed(seed)) is None:
            seed = self.task.recipe.seed
        with using_threads(self._threads):
            fitted = self.driver.scored(self.driver.train(solver, strategy, seed))
        if failure := fitted.outcome.usage.get("failure"):
            warn(f"{failure}; this is the best model so far", UnfinishedRunWarning, stacklevel=3)
        objective = self.driver.first_objective
        for each in *flattened(fitted, objective.spreads), *costly_rounding(fitted, objective):
            warn(QkancWarning(str(each)), stacklevel=3)
        return fitted

    def decode(self, sample: Any) -> "Model":
        """The model in a sample of `bqm`, or the best among several. Only the bits are read.

        A sample is a dict by label or index, an array of bits or spins, or a bit string. Several
        are a list, a 2-D array, a sample set or Qiskit's counts. A `Path` is read as by
        `qkanc decode`.
        """
        from qkanc.jobs.answers import samples_in

        exact = self.driver.lower()
        return Model(self.driver.decode(samples_in(sample, exact.bqm, exact.layout.labels)))

    def encode(self, model: "Model") -> dict[str, int]:
        """A model's bits, and auxiliaries that agree with them."""
        exact, fitted = self.driver.lower(), model.fitted
        lattice = exact.layout.lattice
        if shape_of(fitted.network) == shape_of(self.task.network):
            levels = lattice.nearest(fitted.coordinates)
            if (np.abs(lattice.values(levels) - fitted.coordinates) <= 1e-6 * lattice.step).all():
                return exact.encode(levels)
        raise InputError(
            "this model is not on the problem's lattice",
            hint="one whose ranges were learnt is on that of `model.problem()`; or give one that "
            "this problem decoded, or declare the domains and ranges",
        )

    def metrics(self, model: "Model") -> dict[str, Metrics]:
        """A model's metrics on each of the problem's sets."""
        with using_threads(self._threads):
            if self.driver.could_train(model.fitted):
                kept = model.metrics if self.task.held_out else {}  # `test` is of another fit
                return kept | self.driver.metrics(model.fitted)
        raise InputError("this model comes from another problem", hint="use `model.score(rows)`")


@dataclass(frozen=True)
class ObjectiveValue:
    value: float
    lower_bound: float | None


class Model:
    """A trained network, with its control points on the lattice. It is immutable.

    In its methods, `data` is a path, a data frame, a dict of arrays, or an array in the order of
    `inputs`. `batches` lists what the update or merge that made this model added and removed.
    """

    def __init__(
        self, fitted: Fitted, path: str | None = None, batches: "Sequence[BatchChange]" = ()
    ) -> None:
        self.fitted, self.batches = fitted, tuple(batches)
        self._place = Place(path) if path else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model without its compiled kernels."""
        return Model, (self.fitted,)

    def __repr__(self) -> str:
        return f"<qkanc.Model {self.fitted.network.widths} of {', '.join(self.outputs)}>"

    @property
    def inputs(self) -> list[str]:
        """The input columns' names, in the order of the training table."""
        return [each.name for each in self.fitted.network.inputs]

    @property
    def exposure(self) -> str | None:
        """The column that predictions are in proportion to. In an array it follows the inputs."""
        return self.fitted.network.target.exposure

    @property
    def outputs(self) -> list[str]:
        return list(self.fitted.network.target.names)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """The labels as declared or else sorted, with a `positive` one last; None for numbers."""
        if not (labels := self.fitted.network.target.labels):
            return None
        if self.fitted.network.target.is_boolean:
            return np.array(labels) == "True"
        whole = all(
            not isinstance(each, str) and abs(each) < 2**53 and each % 1 == 0 for each in labels
        )
        return np.array(
            labels, np.int64 if whole else object if isinstance(labels[0], str) else float
        )

    @property
    def positive(self) -> Any:
        """With two classes, the one that `threshold` and the metrics are about; otherwise None."""
        if self.classes is None or len(self.classes) != 2:
            return None
        return self.classes.tolist()[self.fitted.recipe.decision.positive]

    @property
    def threshold(self) -> float | None:
        """With two classes, the probability above which the positive one is predicted."""
        return None if self.positive is None else self.fitted.recipe.decision.threshold

    def with_threshold(self, threshold: float | None = None, positive: Any = None) -> "Model":
        """The same network, with another `threshold`, or about another `positive` class."""
        recipe, target = self.fitted.recipe, self.fitted.network.target
        if (decision := recipe.decision.changed(target, threshold, positive)) == recipe.decision:
            return self
        return Model(replace(self.fitted, recipe=replace(recipe, decision=decision)))

    @property
    def objective(self) -> ObjectiveValue:
        return ObjectiveValue(self.fitted.outcome.value, self.fitted.outcome.lower_bound)

    @property
    def choice(self) -> Choice | None:
        """How the layers were chosen. None if they were not, and after an update or a merge."""
        return self.fitted.outcome.choice

    @property
    def stages(self) -> tuple[Stage, ...]:
        """What each step of training contributed."""
        return self.fitted.outcome.stages

    @property
    def metrics(self) -> dict[str, Metrics]:
        """Each set's metrics, from when the model was trained."""
        return dict(self.fitted.metrics)

    @property
    def history(self) -> tuple[BatchError, ...]:
        """The error on each of the last batches before it was learnt, oldest first."""
        return self.fitted.history.entries

    @property
    def is_exact(self) -> bool:
        """Whether the model has statistics, so that its updates and merges are exact."""
        return bool(self.fitted.statistics)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.fitted)

    def open(self, data: Data, labelled: bool = True) -> Source:
        """Open a table as this model reads it. Only `labelled` rows can end in a row of totals."""
        fitted = self.fitted
        return open_for(
            fitted.network, fitted.recipe, as_data(fitted.scope, data), "data", labelled
        )

    def input_rows(self, data: Data) -> Selection:
        return self.open(data, labelled=False).select(self.fitted.network.input_kinds)

    @cached_property
    def _one_row(self) -> OneRow:
        return OneRow(self.fitted)

    def _outputs(self, data: Data) -> np.ndarray:
        if (outputs := self._one_row.outputs(data)) is not None:
            return outputs
        counted = [self.predictor.counted_outputs(each) for each in self.input_rows(data).batches()]
        tally, parts = sum((own for _, own in counted), Tally()), [own for own, _ in counted]
        _warn_of(tally, calls=2)
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((0, self.fitted.network.target.width)), *parts])

    def predict(self, data: Data) -> np.ndarray:
        """For each row its label, its value, or a row of values if there are several outputs."""
        outputs = self._outputs(data)
        if self.classes is not None:
            return self.classes[self.predictor.classes(outputs)]
        values = self.predictor.values(outputs)
        return values[:, 0] if values.shape[1] == 1 else values

    def intervals(self, level: float) -> Intervals:
        return Intervals(self.fitted, level, self._place)

    def predict_interval(self, data: Data, level: float = 0.9) -> np.ndarray:
        """Rows by 2: the ends of a range that holds this share of the targets.

        With several outputs it is rows by outputs by 2, and each output has a range of its own.
        """
        intervals, tally, parts = self.intervals(level), Tally(), []
        for table in self.input_rows(data).batches():
            outputs, own = self.predictor.counted_outputs(table)
            parts.append(intervals.of(table, outputs))
            tally += own
        _warn_of(tally)
        ends = np.concatenate([np.empty((0, len(self.outputs), 2)), *parts])
        return ends[:, 0] if len(self.outputs) == 1 else ends

    def predict_proba(self, data: Data) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes`."""
        self.require_classes()
        return self.predictor.probabilities(self._outputs(data))

    @cached_property
    def contributor(self) -> "Contributions":
        return self._contributor(None)

    def _contributor(self, coalitions: int | None) -> "Contributions":
        from qkanc.model.contributions import Contributions

        return Contributions(self.fitted, not self.fitted.recipe.decision.positive, coalitions)

    @property
    def baseline(self) -> float | np.ndarray:
        """The output, on the link's scale, with every input at its mean effect in training."""
        nodes = self.contributor.baseline
        return float(nodes[0]) if len(nodes) == 1 else nodes.copy()

    def contributions(self, data: Data, coalitions: int | None = None) -> np.ndarray:
        """Rows by inputs. With `baseline`, each row adds up to its prediction on the link's scale.

        They are exact for one layer, and otherwise Shapley values. With several outputs, or more
        than two classes, there is a third axis for those. An exposure comes after the inputs.
        More `coalitions` for each row give closer values, and with 2 ** inputs they are exact.
        """
        own = self.contributor if coalitions is None else self._contributor(coalitions)
        rows = self.input_rows(data)
        parts = [own.of(each) for each in rows.batches()]
        found = np.concatenate(parts) if parts else own.of(rows.whole())
        return found[:, :, 0] if found.shape[2] == 1 else found

    def require_classes(self) -> None:
        if self.classes is None:
            raise InputError(
                f"`{self.outputs[0]}` is a number, so it has no probabilities",
                hint="declare the output `: class`, and train again",
            )

    def count_unusual(self, data: Data) -> Tally:
        """How many rows are clamped to the domains, or have empty cells or unknown categories."""
        tables = self.input_rows(data).batches()
        return sum((self.predictor.counted_outputs(table)[1] for table in tables), Tally())

    def score(self, data: Data, interval: float | None = None) -> Metrics:
        """The metrics on these rows: errors, row counts, and for classes accuracy, F1 and so on.

        With the level of an `interval`, also its `coverage` of the targets and its mean `width`.
        """
        from qkanc.model.metrics import score_rows

        intervals = None if interval is None else self.intervals(interval)
        source = self.open(data)
        for note in source.notes:
            warn(RowsWarning(str(note)), stacklevel=2)
        weight = weight_in(source, self.fitted.recipe.weight)
        rows = labelled_rows(self.fitted.network, source, weight)
        metrics = score_rows(self.fitted, rows, weight)
        return metrics | intervals.score(rows, weight) if intervals else metrics

    def formula(self, clamped: bool = True) -> Any:
        """A SymPy expression in the columns' names and units; a dict of them for several nodes.

        With `clamped=False` it is simpler, but holds only inside the domains and with no empty
        cells.
        """
        from qkanc.export.formula import formula

        return formula(self.fitted, clamped)

    def equations(self) -> list[Any]:
        """The formula in small steps, as SymPy (symbol, expression) pairs. Outputs come last."""
        from qkanc.export.formula import equations

        return equations(self.fitted)

    def explanation(self, data: Data = None) -> "Explanation":
        """What the model does over some rows: its `scores`, `importances`, `effects`, `pairs`."""
        from qkanc.report.evidence import gather
        from qkanc.report.explanation import Explanation

        evidence = None if data is None else gather(self.fitted, self.open(data))
        return Explanation(self.fitted, evidence)

    def explain_row(self, data: Data, row: int) -> "RowExplanation":
        """Why one row gets its prediction. Rows are counted from 1, as `predict` lists them."""
        from qkanc.report.prediction import explained_row

        if data is None:
            raise InputError("a row needs a table", hint="name the table after the model")
        return explained_row(self.fitted, self.open(data, labelled=False), row)

    def report(self, data: Data = None, row: int | None = None) -> "Page":
        """The page of `qkanc explain`, on the model or on one `row`. Its `save` writes HTML."""
        from qkanc.report.page import report_page
        from qkanc.report.prediction_page import row_page

        return (
            report_page(self.explanation(data))
            if row is None
            else row_page(self.explain_row(data, row))
        )

    def plot(self, data: Data = None) -> "Picture":
        """The network with its curves, for a notebook. Its `save` writes an SVG file."""
        from qkanc.report.network_picture import network_picture
        from qkanc.report.svg import Picture

        return Picture(network_picture(self.explanation(data)))

    def to_torch(self) -> Any:
        """A new `torch.nn.Module` that takes raw inputs, as one tensor in the order of `inputs`."""
        from qkanc.export.torch_module import torch_module, trained

        return torch_module(*trained(self.fitted))

    def to_integer_c(
        self, name: str = "model", scales: Mapping[str, float] | None = None
    ) -> "IntegerC":
        """C in integers alone, with its size and its worst error. `scales` is by column."""
        from qkanc.export.c_integer import integer_c

        return integer_c(self.fitted, name, scales or {}, lambda d: self.input_rows(d).whole())

    def to_scorecard(
        self,
        bands: int | None = None,
        error: float | None = None,
        *,
        pdo: float | None = None,
        base: tuple[float, float] | None = None,
    ) -> "Scorecard":
        """A model of one layer as whole points, with at most so many `bands` or within an `error`.

        For log odds, `pdo` points double the odds, and `base` is a total with the odds at it.
        """
        from qkanc.export.scorecard import card_of
        from qkanc.export.scorecard_text import Scorecard

        return Scorecard(card_of(self.fitted, bands, error, pdo, base))

    @overload
    def export(
        self, to: Literal["onnx"], *, precision: Literal["double", "float"] = ...
    ) -> bytes: ...

    @overload
    def export(
        self,
        to: Literal["c", "torch", "python", "latex", "scorecard"],
        *,
        name: str = ...,
        precision: Literal["double", "float", "int"] = ...,
        digits: int = ...,
    ) -> str: ...

    def export(
        self, to: str, *, name: str = "model", precision: str = "double", digits: int = 5
    ) -> str | bytes:
        """A stand-alone file. `name` is for C, `precision` for C and ONNX, `digits` for LaTeX."""
        from qkanc.export.targets import source_in

        if to == "onnx":
            from qkanc.export.onnx_model import onnx_file

            return onnx_file(self.fitted, self.classes, precision)
        if (to, precision) == ("c", "int"):
            return self.to_integer_c(name).source
        if to == "scorecard":
            return self.to_scorecard().markdown()
        return source_in(to, self.fitted, name, precision, digits)

    def update(
        self,
        add: Data = None,
        remove: Data = None,
        decay: float = 1.0,
        *,
        add_validation: Data = None,
        remove_validation: Data = None,
        validation: Data = None,
        test: Data = None,
        params: Params | None = None,
        file: PathLike | None = None,
        source: str | None = None,
        solver: SolverLike | None = None,
        strategy: StrategyLike | None = None,
        seed: int | None = None,
        clamp: bool = False,
        again: bool = False,
        threads: int | None = None,
        cluster: Scheduler = None,
    ) -> "Model":
        """A new model, retrained without the old rows: decay, then remove, then add, then solve.

        `add_validation` and `remove_validation` change the validation rows, and `validation`
        replaces them. The new model is scored on `test`. `params`, `file` or `source` change bits,
        ranges and objective weights. `clamp` keeps the domains from growing, and `again`
        accepts rows that were already added or removed. The other options are those of `compile`.
        """
        from qkanc.model.ledger import batches_met
        from qkanc.retraining.updating import Changes, Update

        spec = changed_spec(self.fitted, file, source, params)
        scope = spec.scope if spec else self.fitted.scope
        solver = as_builtin(scope, solver, "solver")
        strategy = as_builtin(scope, strategy, "strategy")
        changes = Changes(
            decay,
            cleared=[] if validation is None else ["validation"],
            remove=named_batches(scope, ("train", remove), ("validation", remove_validation)),
            add=named_batches(
                scope, ("train", add), ("validation", validation), ("validation", add_validation)
            ),
            spec=spec,
            clamp=clamp,
            again=again,
            seed=as_seed(seed),
        )
        update = Update(self.fitted, changes, as_cluster(cluster), self._place)
        with using_threads(threads), serial_blas:  # set once here, not by each step
            task = update.task()
        for each in task.warnings:
            warn(RowsWarning(str(each)), stacklevel=2)
        for advice in update.monitor.warnings:
            warn(advice, stacklevel=2)
        given_now = None if file is None and source is None else spec
        model = retrained(task, update.entries, test, solver, strategy, seed, threads, given_now)
        gone = self.fitted.forgotten.union(*batches_met(self.fitted) if decay == 0 else ())
        return (
            Model(replace(model.fitted, forgotten=gone), batches=model.batches) if gone else model
        )

    def problem(self) -> Problem:
        """The objective of the rows that this model holds, on its own lattice and weights."""
        from qkanc.retraining.updating import standing_task

        task = standing_task(self.fitted, self._place)
        return Problem(replace(task, recipe=replace(task.recipe, solver=solver_for(task)[0])))

    def for_prediction(self) -> "Model":
        """A copy to share: it predicts the same, but has no statistics, source or metrics."""
        return Model(for_prediction(self.fitted))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a `.qkm` file, whole or not at all. It replaces no file of another kind.

        Only `force` lets it replace a model that holds updates which this one has not had.
        """
        check_saving(self.fitted, path, force)
        model_file.save(self.fitted, path)


def load(path: PathLike) -> Model:
    """Read a `.qkm` file."""
    return Model(model_file.load(path, BUILTINS), os.fspath(path))


def retrained(
    task: "Task",
    batches: "Sequence[BatchChange]",
    test: Data,
    solver: SolverLike | None,
    strategy: StrategyLike | None,
    seed: int | None,
    threads: int | None,
    file: Spec | None = None,
) -> Model:
    """Solve the task of an update or a merge. The solver and strategy count for this run only."""
    if test is not None:  # a wrong name is better found before solving
        test = open_for(task.network, task.recipe, as_data(task.scope, test), "test")
    chosen, stand_in = solver_for(task, as_builtin(task.scope, solver, "solver"), file)
    if stand_in:
        warn(Note(str(stand_in)), stacklevel=3)
    named = as_builtin(task.scope, strategy, "strategy") or task.recipe.strategy
    fitted = Problem(task, threads)._trained(chosen, named, seed)
    if test is not None:
        fitted = replace(fitted, metrics={**fitted.metrics, "test": Model(fitted).score(test)})
    return _finished(Model(fitted, batches=batches))


def _warn_of(tally: Tally, calls: int = 1) -> None:
    for line in count_lines(vars(tally) | {"empty": 0, "filled": 0, "forecast": 0}):
        warn(RowsWarning(line), stacklevel=2 + calls)


def _finished(model: Model) -> Model:
    if model.fitted.outcome.interrupted:
        raise Interrupted(model)
    return model
