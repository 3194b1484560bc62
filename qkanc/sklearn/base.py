"""What the two estimators share: from parameters and columns to a trained model."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
)

from qkanc.api.checking import read_spec, task_of, with_solve
from qkanc.api.compiling import warned_problem
from qkanc.base.errors import InputError
from qkanc.base.threads import using_threads
from qkanc.language.notation import column_notation
from qkanc.losses import LOSSES, Loss
from qkanc.sklearn.columns import Columns, checked_weights, input_columns, unused, weighted
from qkanc.sklearn.source import (
    FEWEST_TELLING_ROWS,
    Design,
    declared_inputs,
    first_curve,
    hidden_widths,
)
from qkanc.statistics.features import features_of
from qkanc.training.task import Task

# Where the rows cannot choose the layers, `auto` uses this hidden layer if there are enough rows
# and the statistics stay small.
_AUTO_HIDDEN, _EXACT_CURVE = [4], "bezier(2)"
_MOST_AUTO_FEATURES, _FEWEST_AUTO_ROWS = 1800, 50


class BaseKAN(BaseEstimator):
    """What the two estimators share. Their own docstrings list the parameters."""

    hidden_layer_sizes: Any
    loss: str
    curve: str | None
    hidden_curve: str | None
    encoding: str | None
    roughness: float | str
    domains: Any
    clamp: bool
    solver: Any
    strategy: str | None
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _threads(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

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
        """Train or update `model_`. `targets` is rows by outputs; `y` gives only their names."""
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
            self._update(rows, options)
            return self
        is_opening = is_partial and len(rows[weight]) < FEWEST_TELLING_ROWS
        labels = f" in {list(range(classes))}: class" if classes else ": number"
        loss, exposure = self._loss_for(is_partial), self._exposure_among(inputs)
        own = {name: rows[name] for name in inputs if name != exposure}
        design = Design(
            declared_inputs(own, self.domains, is_opening)
            if is_partial or self.domains is not None
            else ["*"],
            [column_notation(name) + labels for name in names],
            weight,
            None if self.loss == self.roughness == "auto" else loss,
            first_curve(self.curve, is_opening),
            self.encoding,
            exposure,
        )
        with using_threads(self._threads):
            task = self._task(design, rows, is_partial)
        self.model_: Any = warned_problem(task, self._threads).solve(**options)
        return self

    def _task(self, design: Design, rows: Columns, is_partial: bool) -> Task:
        def task(hidden: Sequence[int] | None, curve: str | None) -> Task:
            spec = read_spec(None, design.source(hidden, curve), design.params(self, hidden, curve))
            spec = with_solve(spec, strategy=self.strategy)
            return task_of(spec, {"train": rows}, is_stream=is_partial)

        if not isinstance(self.hidden_layer_sizes, str) or self.hidden_layer_sizes != "auto":
            curve = self.hidden_curve or (_EXACT_CURVE if is_partial else None)
            return task(hidden_widths(self.hidden_layer_sizes), curve)
        # Only a declared layer can hold these options, and a stream's updates are best exact.
        if not (self.curve or self.hidden_curve or self.encoding or is_partial):
            return task(None, None)
        is_filled = is_partial or len(rows[design.weight]) >= _FEWEST_AUTO_ROWS
        if self.hidden_curve or (not self._loss_for(is_partial).is_squared_error and is_filled):
            return task(_AUTO_HIDDEN, self.hidden_curve)
        if is_filled and len(rows) - len(design.outputs) > 2 and self.strategy != "direct":
            deep = task(_AUTO_HIDDEN, _EXACT_CURVE)
            features = features_of(deep.network.wiring)
            if features is not None and features.count() <= _MOST_AUTO_FEATURES:
                return deep
        return task([], None)

    def _update(self, rows: Columns, options: dict[str, Any]) -> None:
        try:
            self.model_ = self.model_.update(
                rows, clamp=self.clamp, again=True, threads=self._threads, **options
            )
        except InputError as error:
            if "inputs *" not in error.diagnostics[0].hint:  # advice that suits only a model file
                raise
            hint = "correct the cells, or give wider `domains` from the start, or `clamp=True`"
            raise InputError(error.diagnostics[0].message, hint=hint) from None

    def _loss_for(self, is_partial: bool) -> Loss:
        """The loss, with "auto" settled."""
        raise NotImplementedError

    def _named_loss(self, kind: str, automatic: str) -> type[Loss]:
        """The loss that `loss` names, among those for this kind of output."""
        losses = {each.name: each for each in LOSSES if kind in each.kinds}
        if self.loss not in (names := ["auto", *losses]):
            hint = "give " + " or ".join(f'"{name}"' for name in names)
            raise InputError(f"`loss` is {self.loss!r}", hint=hint)
        return losses[automatic if self.loss == "auto" else self.loss]

    def _exposure_among(self, inputs: Columns) -> str | None:
        return None

    def _apply(self, method: str, X: Any, *more: Any) -> np.ndarray:
        check_is_fitted(self)
        with using_threads(self._threads):
            return getattr(self.model_, method)(input_columns(self, X, reset=False), *more)

    def _forget(self) -> None:
        """Drop the old model, so that a failed fit cannot leave it paired with the new columns."""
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
