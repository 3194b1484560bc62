"""An estimator's parameters as a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, suggest
from qkanc.data import open_source
from qkanc.language import Expression
from qkanc.language.notation import column_notation, notation
from qkanc.losses import Loss
from qkanc.sklearn.columns import Columns

# A first batch of fewer rows shows too little of the domains, and of the curves that are needed.
FEWEST_TELLING_ROWS = 200
_STREAM_CURVE = "bspline(intervals = 8)"


@dataclass(frozen=True)
class Design:
    """The parts of the model file fixed in advance. `inputs` and `outputs` are language text."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    weight: str
    loss: Loss | None  # None leaves the whole objective to the rows
    curve: str | None
    encoding: str | None
    exposure: str | None

    def source(self, hidden: Sequence[int] | None, hidden_curve: str | None) -> str:
        """The model file's text, with no layers if `hidden` is None.

        Users' options go in as params, so they cannot inject code.
        """
        lines = [f"param {name} = auto" for name in self._texts(hidden, hidden_curve)]
        lines += ["param roughness_weight = auto"] * bool(self.loss)
        exposure = f"; exposure = {column_notation(self.exposure)}" if self.exposure else ""
        lines += [
            f"data {{ weight = {column_notation(self.weight)}{exposure} }}",
            "model {",
            f"    inputs {', '.join(self.inputs)}",
            f"    outputs {', '.join(self.outputs)}",
        ]
        widths = [] if hidden is None else ["*", *hidden, "*"]
        for layer, (before, after) in enumerate(pairwise(widths)):
            name, given = ("hidden_curve", hidden_curve) if layer else ("curve", self.curve)
            settings = [f"curve = {name}"] * bool(given)
            settings += ["encoding = encoding"] * bool(self.encoding)
            lines.append(f"    layer {before} -> {after} {{ {'; '.join(settings)} }}")
        lines.append("}")
        if self.loss:
            lines.append(f"minimize {self.loss.call('train')} + roughness_weight * roughness")
        return "\n".join([*lines, ""])

    def _texts(self, hidden: Sequence[int] | None, hidden_curve: str | None) -> dict[str, str]:
        texts = {
            "encoding": self.encoding,
            "curve": self.curve,
            "hidden_curve": hidden and hidden_curve,
        }
        return {name: str(text) for name, text in texts.items() if text}

    def params(
        self, estimator: Any, hidden: Sequence[int] | None, hidden_curve: str | None
    ) -> dict:
        roughness = None if estimator.roughness == "auto" else estimator.roughness
        given = {name: Expression(text) for name, text in self._texts(hidden, hidden_curve).items()}
        return given | ({"roughness_weight": roughness} if self.loss else {})


def hidden_widths(sizes: Any) -> list[int]:
    widths = [sizes] if isinstance(sizes, Integral) else sizes
    if isinstance(widths, list | tuple | np.ndarray) and all(
        isinstance(width, Integral) and int(width) > 0 for width in widths
    ):
        return [int(width) for width in widths]
    hint = 'give "auto", or whole numbers above 0, such as (8,); () is one layer'
    raise InputError(f"`hidden_layer_sizes` is {sizes!r}", hint=hint)


def declared_inputs(columns: Columns, domains: Any, is_opening: bool) -> list[str]:
    """Each input's declaration. If `is_opening`, a small first batch, the domains are widened."""
    given = domains if isinstance(domains, Mapping) else dict.fromkeys(columns, domains)
    for name in given.keys() - columns.keys():
        message = f"`domains` names `{name}`, which is no input"
        raise InputError(message, hint=suggest(str(name), columns))
    source, declared = open_source(columns), []
    for name in columns:
        values = given.get(name)
        is_class = source.kind(name) == "text"
        if is_class and not isinstance(domains, Mapping):
            values = None
        if values is None and is_opening and not is_class and source.format(name).measure != "date":
            values = _widened(np.asarray(source.select({name: "number"}).whole().columns[name]))
        listed = "" if values is None else f" in {notation(list(values))}"
        declared.append(f"{column_notation(name)}{listed}{': class' * is_class}")
    return declared


def _widened(numbers: np.ndarray) -> list[float] | None:
    filled = numbers[~np.isnan(numbers)]
    if not len(filled):
        return None
    margin = 2 / np.sqrt(len(filled)) * (np.ptp(filled) or max(abs(filled[0]), 1))
    return [filled.min() - margin, filled.max() + margin]


def first_curve(curve: str | None, is_opening: bool) -> str | None:
    return curve or (_STREAM_CURVE if is_opening else None)
