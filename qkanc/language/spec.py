"""A checked model file: plain values, each with its place in the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from qkanc.base.builtin import Builtin
from qkanc.base.errors import Diagnostic, Located, Place
from qkanc.curves import Curve
from qkanc.encodings import Encoding
from qkanc.language.budget import Budget
from qkanc.language.sample import Sample
from qkanc.language.scope import Scope
from qkanc.losses import Loss

ColumnKind = Literal["number", "class", "periodic", "date"]
Beyond = Literal["clamp", "line"]
Pick = Literal["random", "last", "first", "every"]
Scale = Literal["minmax", "quantile", "ranks", "log"]
Shape = Literal["increasing", "decreasing"]


@dataclass(frozen=True)
class TableSpec:
    """Rows in files. The path is already joined to the model file's folder, and may be a glob."""

    path: Path
    columns: tuple[str, ...] | None
    skip: int
    place: Place
    conventions: tuple[tuple[str, object], ...] = ()  # its other options, where they are given


@dataclass(frozen=True)
class HoldoutSpec:
    """A share of the rows given as `train`."""

    fraction: float
    pick: Pick
    place: Place
    refit: bool = False


SetSpec = TableSpec | HoldoutSpec | Sample


@dataclass(frozen=True)
class DataSpec:
    """The sets of SET_NAMES, as far as they are given."""

    sets: Mapping[str, SetSpec] = field(default_factory=dict)
    weight: Located[str] | None = None
    exposure: Located[str] | None = None


@dataclass(frozen=True)
class ColumnSpec:
    """`NAME [in values] [: kind]`. The values are a class's categories, or else two ends."""

    name: str
    kind: ColumnKind | None
    values: tuple[float | str, ...] | None
    place: Place


@dataclass(frozen=True)
class EdgeOptions:
    """What a layer or an `edge` block sets."""

    curve: Located[Curve] | None = None
    encoding: Located[Encoding] | None = None
    scale: Located[Scale] | None = None
    shape: Located[Shape] | None = None
    beyond: Located[Beyond] | None = None


@dataclass(frozen=True)
class EdgeRule:
    """Options for some edges. An end is a column or a node counted from 1; None is `*`."""

    sources: tuple[Located[str | int], ...] | None
    targets: tuple[Located[str | int], ...] | None
    options: EdgeOptions
    place: Place


@dataclass(frozen=True)
class LayerSpec:
    """One layer. A width of None is `*`. Later rules override earlier ones."""

    width_in: Located[int | None]
    width_out: Located[int | None]
    options: EdgeOptions
    rules: tuple[EdgeRule, ...]
    place: Place


@dataclass(frozen=True)
class ModelSpec:
    """A `model` block. `others_at` is the position of `*` among the inputs, if there is one.

    With no `inputs` statement it is 0. With no `layers`, the training rows choose them.
    """

    name: str | None
    inputs: tuple[ColumnSpec, ...]
    others_at: int | None
    ignored: tuple[Located[str], ...]
    outputs: tuple[ColumnSpec, ...]
    layers: tuple[LayerSpec, ...]
    place: Place
    budget: Located[Budget] | None = None
    positive: Located[str | float] | None = None
    threshold: Located[float] | None = None

    def with_hidden(self, *nodes: int) -> "ModelSpec":
        """The model with plain layers in place of its own, and these counts of hidden nodes."""
        widths = [Located(width, self.place) for width in (None, *nodes, None)]
        layers = (LayerSpec(*ends, EdgeOptions(), (), self.place) for ends in pairwise(widths))
        return replace(self, layers=tuple(layers))

    def with_layers_of(self, widths: Sequence[int]) -> "ModelSpec":
        """The model, with the layers of a network of these widths if it declares none."""
        return self if self.layers else self.with_hidden(*widths[1:-1])

    @property
    def options(self) -> list[EdgeOptions]:
        """What each layer and each `edge` block sets."""
        rules = (rule for layer in self.layers for rule in layer.rules)
        return [*(layer.options for layer in self.layers), *(rule.options for rule in rules)]

    @property
    def has_ranges(self) -> bool:
        """Whether some encoding's range is declared."""
        return any(each.encoding and each.encoding.value.span for each in self.options)


@dataclass(frozen=True)
class TermSpec:
    """One term of the objective: a loss on a set, or a regulariser. A weight of None is `auto`."""

    kind: str
    weight: float | None
    set: str | None
    place: Place
    loss: Loss | None = None


@dataclass(frozen=True)
class PenaltySpec:
    """A fixed penalty, or a multiple of the largest coefficient."""

    value: float
    times_largest: bool
    place: Place


@dataclass(frozen=True)
class SolveSpec:
    """The `solve` block. None is left out, or `auto`."""

    solver: Located[Builtin] | None = None
    strategy: Located[Builtin] | None = None
    penalty: PenaltySpec | None = None
    seed: Located[int] | None = None


@dataclass(frozen=True)
class Spec:
    """A whole file. It has `search`, or else `model` and `objective` (defaults filled in)."""

    file: str
    params: Mapping[str, object]
    data: DataSpec
    model: ModelSpec | None
    objective: tuple[TermSpec, ...]
    solve: SolveSpec
    search: Located[Builtin] | None
    warnings: tuple[Diagnostic, ...]
    scope: Scope = field(compare=False, repr=False)
    # With no `minimize`, `objective` is only a start: the training rows settle its loss.
    has_default_objective: bool = False
