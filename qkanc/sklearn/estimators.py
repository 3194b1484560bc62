"""`KANRegressor` and `KANClassifier`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self
from warnings import warn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from qkanc.api.checking import read_spec, task_of, with_solve
from qkanc.api.problem import Problem
from qkanc.base.errors import InputError
from qkanc.base.threads import using_threads
from qkanc.kernels.features import features_of
from qkanc.language.notation import column_notation
from qkanc.sklearn.columns import Columns, checked_weights, input_columns, unused, weighted
from qkanc.sklearn.source import (
    FEWEST_TELLING_ROWS,
    Design,
    declared_inputs,
    first_curve,
    hidden_widths,
)
from qkanc.training.task import Task, why_no_exact_statistics

# `auto` takes this hidden layer while its statistics stay small, and there are rows to fill it.
_AUTO_HIDDEN, _RETRAINABLE_CURVE = [4], "bezier(2)"
_MOST_AUTO_FEATURES, _FEWEST_AUTO_ROWS = 1800, 50


class _KAN(BaseEstimator):
    """What the two estimators share. Their own docstrings list the parameters."""

    loss = "mse"

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        curve: str | None = None,
        hidden_curve: str | None = None,
        encoding: str = "binary(8)",
        roughness: float | str = "auto",
        domains: Any = None,
        clamp: bool = False,
        solver: Any = None,
        strategy: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.curve = curve
        self.hidden_curve = hidden_curve
        self.encoding = encoding
        self.roughness = roughness
        self.domains = domains
        self.clamp = clamp
        self.solver = solver
        self.strategy = strategy
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _threads(self) -> int | None:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else None

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, Integral):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _learn(
        self,
        inputs: Columns,
        targets: np.ndarray,
        y: Any,
        sample_weight: Any,
        is_partial: bool,
        classes: int = 0,
    ) -> Self:
        """`targets` is rows by outputs. `y` is as it was given, for the sake of its names."""
        check_consistent_length(next(iter(inputs.values())), targets)
        weights = checked_weights(sample_weight, len(targets))
        is_update = is_partial and hasattr(self, "model_")
        names = self.model_.outputs if is_update else _target_names(y, targets.shape[1], inputs)
        if len(names) != targets.shape[1]:
            raise ValueError(f"y has {targets.shape[1]} columns, and earlier it had {len(names)}")
        weight = unused("sample weight", [*inputs, *names])
        rows = weighted(inputs | dict(zip(names, targets.T, strict=True)), weight, weights)
        options = {"solver": self.solver, "strategy": self.strategy, "seed": self._seed()}
        if is_update:
            self._require_statistics(self.model_.fitted)
            self._update(rows, options)
            return self
        is_opening = is_partial and len(rows[weight]) < FEWEST_TELLING_ROWS
        labels = f" in {list(range(classes))}: class" if classes else ": number"
        design = Design(
            declared_inputs({name: rows[name] for name in inputs}, self.domains, is_opening),
            [column_notation(name) + labels for name in names],
            weight,
            self.loss,
            first_curve(self.curve, is_opening),
        )
        with using_threads(self._threads):
            task = self._task(design, rows, is_partial)
        if is_partial:
            self._require_statistics(task)
        for note in task.notes:
            warn(note.message, stacklevel=3)
        self.model_: Any = Problem(task, self._threads).solve(**options)
        return self

    def _task(self, design: Design, rows: Columns, is_partial: bool) -> Task:
        def task(hidden: Sequence[int], curve: str | None) -> Task:
            params = design.params(self, hidden, curve)
            spec = read_spec(None, design.source(hidden, curve), params)
            return task_of(with_solve(spec, strategy=self.strategy), {"train": rows})

        if not isinstance(self.hidden_layer_sizes, str) or self.hidden_layer_sizes != "auto":
            curve = self.hidden_curve or (_RETRAINABLE_CURVE if is_partial else None)
            return task(hidden_widths(self.hidden_layer_sizes), curve)
        is_filled = is_partial or len(rows[design.weight]) >= _FEWEST_AUTO_ROWS
        if self.hidden_curve or (self.loss != "mse" and is_filled):
            return task(_AUTO_HIDDEN, self.hidden_curve)
        if is_filled and len(design.inputs) > 1 and self.strategy != "direct":
            deep = task(_AUTO_HIDDEN, _RETRAINABLE_CURVE)
            features = features_of(deep.network.wiring)
            if features is not None and features.count() <= _MOST_AUTO_FEATURES:
                return deep
        return task([], None)

    @staticmethod
    def _require_statistics(trained: Any) -> None:
        if reason := why_no_exact_statistics(trained.network, trained.recipe):
            hint = 'use `hidden_layer_sizes=()`, or `hidden_curve="bezier(2)"` with few inputs'
            raise InputError(f"`partial_fit` cannot retrain this model: {reason[0]}", hint=hint)

    def _update(self, rows: Columns, options: dict[str, Any]) -> None:
        try:
            self.model_ = self.model_.update(
                rows, clamp=self.clamp, again=True, threads=self._threads, **options
            )
        except InputError as error:
            if "inputs *" not in error.diagnostics[0].hint:  # advice that suits only a model file
                raise
            hint = "the first batch fixes domains and levels: give `domains`, or `clamp=True`"
            raise InputError(error.diagnostics[0].message, hint=hint) from None

    def _can_retrain(self) -> bool:
        return self.loss == "mse"

    def _apply(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        with using_threads(self._threads):
            return getattr(self.model_, method)(input_columns(self, X, reset=False))

    def _forget(self) -> None:
        """A fit that fails must not leave the old model under the new columns."""
        if hasattr(self, "model_"):
            del self.model_


def _target_names(y: Any, count: int, inputs: Columns) -> list[str]:
    given = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(given) != count or not all(name and isinstance(name, str) for name in given):
        given = ["y"] if count == 1 else [f"y{place}" for place in range(count)]
    names: list[str] = []
    for name in given:
        names.append(unused(name, [*inputs, *names]))
    return names


def _require_target(estimator: _KAN, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")


class KANRegressor(RegressorMixin, _KAN):
    """A Kolmogorov-Arnold network for numbers, with its control points on a lattice.

    X may hold text columns and empty cells. After `fit`, `model_` is the `qkanc.Model`.

    Parameters
    ----------
    hidden_layer_sizes : "auto" or tuple of int
        `()` is a plain sum of curves. "auto" is the richest network that `partial_fit` can
        retrain cheaply: four hidden nodes for a few inputs, and none for many.
    curve, hidden_curve : str or None
        The curves of the first layer and of the others, such as "bezier(3)". None: from the rows.
    encoding : str
        The bits of each control point.
    roughness : "auto" or float
        The weight of the curves' bending in the objective.
    domains : (low, high), dict or None
        The range of every number, or each named input's range or levels. None: from the rows.
    clamp : bool
        Whether `partial_fit` takes rows far outside the domains, or refuses them.
    solver, strategy : str or None
        As in a model file, such as "neal(reads = 200)". The solver may be any dimod sampler.
    random_state : int, RandomState or None
        None is the seed 0.
    n_jobs : int or None
        Threads. None or -1: one for each core. The result does not depend on it.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model. y is shaped (rows,) or (rows, outputs), and so are predictions."""
        self._forget()
        return self._fit(X, y, sample_weight, is_partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to those seen so far, and solve again. No row is kept."""
        return self._fit(X, y, sample_weight, is_partial=True)

    def _fit(self, X: Any, y: Any, sample_weight: Any, is_partial: bool) -> Self:
        _require_target(self, y)
        inputs = input_columns(self, X, reset=not hasattr(self, "model_"))
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._learn(inputs, targets.reshape(len(targets), -1), y, sample_weight, is_partial)
        self._row_shape = targets.shape[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._apply("predict", X).reshape(-1, *self._row_shape)


class KANClassifier(ClassifierMixin, _KAN):
    """A Kolmogorov-Arnold network for classes, with its control points on a lattice.

    It has the parameters of `KANRegressor`, and one more. `model_` knows each class by its index
    in `classes_`.

    Parameters
    ----------
    loss : "mse" or "logloss"
        "logloss" gives better probabilities, but has no `partial_fit` and no exact BQM.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        loss: str = "mse",
        curve: str | None = None,
        hidden_curve: str | None = None,
        encoding: str = "binary(8)",
        roughness: float | str = "auto",
        domains: Any = None,
        clamp: bool = False,
        solver: Any = None,
        strategy: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            hidden_layer_sizes,
            curve=curve,
            hidden_curve=hidden_curve,
            encoding=encoding,
            roughness=roughness,
            domains=domains,
            clamp=clamp,
            solver=solver,
            strategy=strategy,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model."""
        self._forget()
        return self._fit(X, y, None, sample_weight, is_partial=False)

    @available_if(_KAN._can_retrain)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to those seen so far, and solve again. No row is kept.

        The first call needs `classes`, unless its rows show them all.
        """
        return self._fit(X, y, classes, sample_weight, is_partial=True)

    def _fit(self, X: Any, y: Any, classes: Any, sample_weight: Any, is_partial: bool) -> Self:
        _require_target(self, y)
        if self.loss not in ("mse", "logloss"):
            raise InputError(f"`loss` is {self.loss!r}", hint='give "mse" or "logloss"')
        is_first = not hasattr(self, "model_")
        inputs = input_columns(self, X, reset=is_first)
        labels = column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )
        check_classification_targets(labels)
        known = np.unique(labels if classes is None else classes) if is_first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"`classes={classes!r}` differs from the first call's: {known!r}")
        if len(known) < 2:
            raise ValueError("y has just one class, and a classifier needs two or more")
        if len(new := np.setdiff1d(labels, known)):
            raise ValueError(f"y has the new classes {new!r}; list all in the first `classes`")
        indices = np.searchsorted(known, labels)[:, None].astype(float)
        self._learn(inputs, indices, y, sample_weight, is_partial, len(known))
        self.classes_: np.ndarray = known
        return self

    def predict(self, X: Any) -> np.ndarray:
        indices = self._apply("predict", X)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows by `classes_`."""
        return self._apply("predict_proba", X)
