"""Short closed formulas for a table."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from qkanc.api.arguments import Data, as_seed
from qkanc.base.errors import InputError, Place, QkancWarning
from qkanc.data.source import require_column
from qkanc.drafting.profile import opened_for, profile_of
from qkanc.export.formula_text import plain_name
from qkanc.formulas.front import Formula, front_of, split
from qkanc.formulas.symbolic import latex_name
from qkanc.formulas.table import Numbers, numbers_of

# A formula is near a model if its error is at most this many times the model's.
NEAR = 1.1
# No model is trained to beat a formula whose error is below this share of the target's spread.
_NEGLIGIBLE = 1e-3
_MOST_MODEL_ROWS = 4000


@dataclass(frozen=True)
class Formulas:
    """What `find_formula` returns. Every error is an RMSE on held-out rows."""

    target: str
    best: Formula
    front: list[Formula]  # from the simplest to the most exact
    model_error: float | None  # of the network that `qkanc run` chooses, if one was trained
    is_approximate: bool  # whether the search ended with more than noise left
    spread: float  # the target's standard deviation
    rows: int
    held_out: int  # or 0, if each row was held out in turn
    incomplete_rows: int
    unused: list[str]
    left_out: dict[str, str]

    @property
    def expression(self) -> Any:
        """The best formula, for SymPy."""
        return self.best.expression

    @property
    def is_near_model(self) -> bool:
        return self.model_error is None or self.best.error <= NEAR * self.model_error

    @property
    def shortfall(self) -> str:
        """What to say if the best formula is not near the model. A longer one may be."""
        is_any_near = any(each.error <= NEAR * (self.model_error or 0) for each in self.front)
        return (
            f"no {'formula this short' if is_any_near else 'short formula'} is near the best model"
        )

    @property
    def latex(self) -> str:
        return f"{latex_name(self.target)} = {self.best.latex}"

    def __str__(self) -> str:
        return f"{plain_name(self.target)} = {self.best.text}"

    def __repr__(self) -> str:
        return f"<Formulas: {self}>"

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"


def find_formula(
    data: Data,
    target: str,
    *,
    inputs: list[str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    options: Mapping[str, Any] = {},
) -> Formulas:
    """Search for short formulas that give the column `target` from the others, or from `inputs`.

    `effort` multiplies the work that the search may do. `options` are those of `table(...)`.
    """
    if not (isinstance(effort, Real) and isfinite(effort) and effort > 0):
        raise InputError(f"the effort is {effort!r}", hint="give a number above 0, such as 3")
    if not isinstance(target, str):
        raise InputError("the target must be a column's name", hint='write find_formula(data, "y")')
    seed = as_seed(seed) or 0
    source, target, _ = opened_for(data, target, options)
    profile = profile_of(source, target)
    if inputs is not None:
        named = [inputs] if isinstance(inputs, str) else inputs
        profile = profile.only({target, *(require_column(source, name) for name in named)})
    numbers = numbers_of(profile, target, Place(source.label))
    formulas, best, is_approximate = front_of(numbers, seed, float(effort))
    spread, (train, held) = float(numbers.y.std()), split(len(numbers.y), seed)
    is_beatable = len(held) and best.error > _NEGLIGIBLE * spread > 0
    used = {each.name for each in best.expression.free_symbols}
    found = Formulas(
        target,
        best,
        formulas,
        _model_error(numbers, train[:_MOST_MODEL_ROWS], held, seed) if is_beatable else None,
        is_approximate,
        spread,
        len(numbers.y),
        len(held),
        numbers.incomplete_rows,
        [name for name in numbers.names if name not in used],
        numbers.left_out,
    )
    if not found.is_near_model:
        message = (
            f"{found.shortfall}: the held-out error is {best.error:.4g}, "
            f"where a network from `qkanc init` and `qkanc run` reaches {found.model_error:.4g}"
        )
        warnings.warn(QkancWarning(message), stacklevel=2)
    return found


def _model_error(numbers: Numbers, train: np.ndarray, held: np.ndarray, seed: int) -> float | None:
    from qkanc.api.compiling import compile

    if not np.ptp(numbers.y[train]):
        return None
    columns = {f"x{k}": line for k, line in enumerate(numbers.x)} | {"y": numbers.y}
    training, testing = (
        {name: own[rows] for name, own in columns.items()} for rows in (train, held)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QkancWarning)  # they would be of a model that is not kept
        model = compile(source="model { inputs *; outputs y }", train=training, seed=seed).solve()
        return float(np.sqrt(np.mean((model.predict(testing).ravel() - testing["y"]) ** 2)))
