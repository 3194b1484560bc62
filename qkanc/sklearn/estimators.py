"""`KANRegressor` and `KANClassifier`."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    column_or_1d,
)

from qkanc.base.errors import InputError, suggest
from qkanc.losses import Loss
from qkanc.losses.robust import Quantile
from qkanc.model.decision import Decision
from qkanc.network.network import Target
from qkanc.sklearn.base import BaseKAN
from qkanc.sklearn.columns import Columns, input_columns


def _require_target(estimator: BaseKAN, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")


def _set_parameters(estimator: BaseKAN, arguments: dict[str, Any]) -> None:
    """Keep a constructor's arguments as they are, as scikit-learn requires."""
    for name in estimator._get_param_names():
        setattr(estimator, name, arguments[name])


class KANRegressor(RegressorMixin, BaseKAN):
    """A Kolmogorov-Arnold network for numbers, with its control points on a lattice.

    X may hold text columns and empty cells. After `fit`, `model_` is the `qkanc.Model`.

    Parameters
    ----------
    hidden_layer_sizes : "auto" or tuple of int
        `()` is a plain sum of curves. With "auto", `fit` chooses the smallest network whose
        held-out error is about the best: see `model_.choice`. In a first `partial_fit`, or with a
        curve or an encoding given, it is four hidden nodes for a few inputs, and none for many.
    loss : "auto", "mse", "logmse", "poisson", "gamma", "huber" or "quantile"
        "auto" is the default objective of a model file, or "poisson" if there is an `exposure`.
    quantile : float
        Under "quantile", the share of the targets that are to lie below the prediction.
    exposure : str, int or None
        The name or the place of the column of X that the expected count is in proportion to.
    curve, hidden_curve : str or None
        The curves of the first layer and of the others, such as "bezier(3)". None: from the rows.
    encoding : str or None
        The bits of each control point, such as "binary(4)". None: enough that rounding is unseen.
    roughness : "auto" or float
        The weight of the curves' bending. "auto" is the default objective of a model file, which
        leaves out wild targets; with a number, the squared error of every row is minimised.
    domains : (low, high), dict or None
        The range of every number, or each named input's range or categories. None: from the rows.
    clamp : bool
        Whether `partial_fit` clamps rows to the domains, in place of growing those.
    solver, strategy : str or None
        As in a model file, such as "neal(reads = 200)". The solver may be any dimod sampler.
    random_state : int, RandomState or None
        None is the seed 0.
    n_jobs : int or None
        Threads: None is 1, and -1 is one for each core. The result does not depend on it.
    """

    quantile: float
    exposure: str | int | None

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        loss: str = "auto",
        quantile: float = 0.5,
        exposure: str | int | None = None,
        curve: str | None = None,
        hidden_curve: str | None = None,
        encoding: str | None = None,
        roughness: float | str = "auto",
        domains: Any = None,
        clamp: bool = False,
        solver: Any = None,
        strategy: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _set_parameters(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss in ("logmse", "poisson", "gamma")
        return tags

    def _loss_for(self, is_partial: bool) -> Loss:
        kind = self._named_loss("number", "mse" if self.exposure is None else "poisson")
        if kind is Quantile and not isinstance(self.quantile, Real):
            raise InputError(f"`quantile` is {self.quantile!r}", hint="give a share, such as 0.9")
        return Quantile(level=float(self.quantile)) if kind is Quantile else kind()

    def _exposure_among(self, inputs: Columns) -> str | None:
        names = list(inputs)
        if self.exposure is None or self.exposure in names:
            return None if self.exposure is None else str(self.exposure)
        if isinstance(self.exposure, Integral) and -len(names) <= int(self.exposure) < len(names):
            return names[int(self.exposure)]
        message = f"`exposure` is {self.exposure!r}, which is no column of X"
        raise InputError(message, hint=suggest(str(self.exposure), names))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model. y is shaped (rows,) or (rows, outputs), and so are predictions."""
        self._forget()
        return self._fit(X, y, sample_weight, is_partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to those seen so far, and solve again. No row is kept.

        After a `fit` that chose hidden nodes, the update is approximate.
        """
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

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """The ends of a range that holds this share of the targets: `predict`'s shape, by 2."""
        return self._apply("predict_interval", X, level).reshape(-1, *self._row_shape, 2)


class KANClassifier(ClassifierMixin, BaseKAN):
    """A Kolmogorov-Arnold network for classes, with its control points on a lattice.

    It has the parameters of `KANRegressor` but `quantile` and `exposure`, and these. `model_` knows
    each class by its index in `classes_`.

    Parameters
    ----------
    loss : "auto", "logloss" or "mse"
        "logloss" gives better probabilities, but an approximate `partial_fit` and no exact BQM.
        "auto" is "logloss", unless training starts with `partial_fit` or the strategy is "direct".
    threshold : float or None
        With two classes, the probability above which `classes_[1]` is predicted. None is 0.5.
    """

    threshold: float | None

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        loss: str = "auto",
        threshold: float | None = None,
        curve: str | None = None,
        hidden_curve: str | None = None,
        encoding: str | None = None,
        roughness: float | str = "auto",
        domains: Any = None,
        clamp: bool = False,
        solver: Any = None,
        strategy: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _set_parameters(self, locals())

    def _loss_for(self, is_partial: bool) -> Loss:
        is_exact = is_partial or self.strategy == "direct"
        return self._named_loss("class", "mse" if is_exact else "logloss")()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new model."""
        self._forget()
        return self._fit(X, y, None, sample_weight, is_partial=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to those seen so far, and solve again. No row is kept.

        The first call needs `classes`, unless its rows show them all.
        """
        return self._fit(X, y, classes, sample_weight, is_partial=True)

    def _fit(self, X: Any, y: Any, classes: Any, sample_weight: Any, is_partial: bool) -> Self:
        _require_target(self, y)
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
        # A wrong threshold is refused before anything is learnt.
        Decision().changed(Target(("y",), tuple(range(len(known))), ()), self.threshold, None)
        self._learn(inputs, indices, y, sample_weight, is_partial, len(known))
        if len(known) == 2:
            self.model_ = self.model_.with_threshold(self.threshold or 0.5)
        self.classes_: np.ndarray = known
        return self

    def predict(self, X: Any) -> np.ndarray:
        indices = self._apply("predict", X)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._apply("predict_proba", X)
