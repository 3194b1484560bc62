"""The language's own built-ins: data sets, blocks and the terms of an objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from qkanc.base.builtin import Builtin, option
from qkanc.base.errors import InputError, Located
from qkanc.curves import CURVES, Curve
from qkanc.encodings import ENCODINGS, Encoding
from qkanc.language import limits
from qkanc.language.budget import BUDGETS, Budget
from qkanc.language.distributions import DISTRIBUTIONS
from qkanc.language.functions import FUNCTIONS
from qkanc.language.problems import quoted
from qkanc.language.spec import Beyond, Pick, Scale, Shape
from qkanc.language.values import Value
from qkanc.losses import LOSSES


class DataSet(Builtin):
    family = "data set"


@dataclass(frozen=True)
class TableCall(DataSet):
    """Rows read from a file, or from every file that a glob matches."""

    name = "table"
    path: Path = option(doc="The file, starting from the folder of the model file.")
    columns: tuple[str, ...] | None = option(
        None, doc="Names for the columns; `auto` takes the header, or else `c1`, `c2` and so on."
    )
    skip: int = option(0, doc="Lines to pass over at the start of each file.", low=0)
    encoding: str = option("utf-8", doc='The encoding of a text file, such as "cp1252".')
    decimal: str | None = option(None, doc='The decimal mark, "." or ",".')
    dates: Literal["dmy", "mdy", "ymd"] | None = option(
        None, doc="The order of day, month and year."
    )
    sheet: str | None = option(None, doc="The sheet of a workbook that has several.")
    comments: bool | None = option(None, doc="Whether a line that begins with `#` is a comment.")
    empty: tuple[str, ...] = option((), doc="More words that stand for an empty cell.")

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` is {quoted(str(self.decimal))}", hint='write "." or ","')
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            hint = 'name one such as "utf-8", "utf-16", "cp1252" or "shift_jis"'
            raise InputError(f"there is no encoding {quoted(self.encoding)}", hint=hint) from None
        seen: set[str] = set()
        for name in self.columns or ():
            if name in seen:
                raise InputError(f"`columns` names {quoted(name)} twice", hint="rename one")
            seen.add(name)


@dataclass(frozen=True)
class HoldoutCall(DataSet):
    """A share of the rows given as `train`, set aside as `validation` or `test`."""

    name = "holdout"
    fraction: float = option(0.2, doc="The share, between 0 and 1.")
    pick: Pick = option(
        "random", doc="By a seeded hash of each row's values, from either end, or at even steps."
    )
    refit: bool = option(
        False, doc="Once the `test` rows are scored, trains the model again, on them as well."
    )

    def __post_init__(self) -> None:
        if not 0 < self.fraction < 1:
            message = f"a holdout is a share between 0 and 1, not {self.fraction:g}"
            raise InputError(message, hint="a fifth of the rows is `holdout(0.2)`")


@dataclass(frozen=True)
class SampleSize(DataSet):
    """Generated rows. A block follows, with `name ~ distribution` or `name = expression` lines.

    A name that starts with `_` can be used by later lines, but is not a column.
    """

    name = "sample"
    rows: int | None = option(
        None, doc="How many rows; `auto` is one for each point of the grids.", low=1,
        high=limits.SAMPLE_ROWS,
    )  # fmt: skip
    seed: int | None = option(
        None, doc="`auto` takes it from the run's seed and the set's name.", low=0
    )


class Regularisation(Builtin):
    family = "term"


class Roughness(Regularisation):
    """How much the curves bend, scaled to the target's variance."""

    name = "roughness"


class Ridge(Regularisation):
    """The squared size of the control points, scaled to the target's variance."""

    name = "ridge"


class Edges(Regularisation):
    """How many curves are in use, scaled to the target's variance. Those not in use are removed."""

    name = "edges"


class BlockDeclaration(Builtin):
    family = "block"


_Set = Annotated[Value, "a data set"]


@dataclass(frozen=True)
class DataBlock(BlockDeclaration):
    """Where the rows come from. The command line and the API can replace each set."""

    name = "data"
    train: _Set | None = option(None, doc="The rows to fit.")
    validation: _Set | None = option(None, doc="Rows that the objective may also weigh.")
    test: _Set | None = option(None, doc="Rows that are only scored.")
    weight: Annotated[Value, "a column"] = option(None, doc="Each row's weight.")
    exposure: Annotated[Value, "a column"] = option(
        None, doc="What each row's expected count is in proportion to, under `poisson`."
    )


@dataclass(frozen=True)
class ModelBlock(BlockDeclaration):
    """The columns and the layers of a network. Layers that are left out are chosen."""

    name = "model"
    budget: Located[Budget] | None = option(
        None, doc="A limit on the model's size, within which its curves and bits are chosen."
    )
    positive: Located[str | bool | float] | None = option(
        None,
        doc="Which of two classes the metrics and the threshold are about; `auto` is the last.",
    )
    threshold: Located[float] | None = option(
        None, doc="The probability above which the positive class is predicted; `auto` is 0.5."
    )

    def __post_init__(self) -> None:
        if self.threshold and not 0 < 1 - self.threshold.value < 1:
            message = f"a threshold is a probability between 0 and 1, not {self.threshold.value:g}"
            raise InputError(message, self.threshold.place, "write 30% as 0.3")


@dataclass(frozen=True)
class LayerBlock(BlockDeclaration):
    """A layer of curves, one from each of its inputs to each of its nodes.

    An `edge` block inside it takes the same settings, for some of those curves.
    """

    name = "layer"
    curve: Located[Curve] | None = option(None, doc="The kind of curve.")
    encoding: Located[Encoding] | None = option(None, doc="How bits spell a control point.")
    scale: Located[Scale] | None = option(None, doc="How an input is mapped onto its curve.")
    shape: Located[Shape] | None = option(
        None, doc="Makes the model's output monotone in the input."
    )
    beyond: Located[Beyond] | None = option(
        None,
        doc="Whether an input outside its domain is clamped to it, or its curves go on straight. "
        "Left out, a number is clamped, and a date's trend goes on.",
    )


@dataclass(frozen=True)
class SolveBlock(BlockDeclaration):
    """How the model is trained."""

    name = "solve"
    solver: Located[Annotated[Builtin, "solver"]] | None = option(None, doc="What minimises it.")
    strategy: Located[Annotated[Builtin, "strategy"]] | None = option(
        None, doc="One exact BQM, or a series of small ones."
    )
    penalty: Annotated[Value, "a number, a multiple of `largest`"] | None = option(
        None, doc="The cost of an auxiliary variable that disagrees with its bits."
    )
    seed: Located[int] | None = option(
        None, doc="The seed of every random choice in the run.", low=0
    )


OWN: tuple[type[Builtin], ...] = (
    *(DataBlock, ModelBlock, LayerBlock, SolveBlock),
    *(TableCall, HoldoutCall, SampleSize),
    *DISTRIBUTIONS,
    *CURVES,
    *ENCODINGS,
    *BUDGETS,
    *LOSSES,
    *(Roughness, Ridge, Edges),
    *FUNCTIONS,
)


class Vocabulary:
    """Every built-in that a file may use. Built-ins of two families may share a name."""

    def __init__(self, injected: Sequence[type[Builtin]]) -> None:
        self.all = tuple(dict.fromkeys([*OWN, *injected]))
        self.blocks = {each.name: each for each in self.all if each.family == "block"}
        self.named: dict[str, list[type[Builtin]]] = {}
        for each in self.all:
            if each.family != "block":
                self.named.setdefault(each.name, []).append(each)


@lru_cache(maxsize=8)
def vocabulary(injected: tuple[type[Builtin], ...]) -> Vocabulary:
    return Vocabulary(injected)
