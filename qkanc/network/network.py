"""A model file's network, with everything that it left to the training rows filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, nan

from qkanc.base.days import iso_of_days
from qkanc.curves.expression import Expr, apply
from qkanc.data import numerals
from qkanc.data.notation import are_codes
from qkanc.data.table import Category, Kind
from qkanc.language.spec import ColumnKind
from qkanc.losses.loss import Sign
from qkanc.network.growth import Growth
from qkanc.network.scaling import EMPTY, Scaling, shifted
from qkanc.network.wiring import Edge, Wiring

NO_FENCE = -inf, inf


@dataclass(frozen=True)
class Input:
    """An input column. For a class, `low`, `high` and `fill` are indices of its categories.

    `fill` is the median, or the commonest category. It stands in for an empty cell in training. If
    the input `has_empty`, such a cell has a value of its own: a class gives it the index after its
    categories, and a number adds a channel. A number that is not within the `fence` is empty.
    `shares` has a class's share of the training rows at each index, except in a model of format 1.
    """

    name: str
    kind: ColumnKind
    low: float
    high: float
    fill: float
    categories: tuple[Category, ...] = ()
    has_empty: bool = False
    fence: tuple[float, float] = NO_FENCE
    shares: tuple[float, ...] = field(default=(), compare=False)
    growth: Growth | None = None

    @property
    def first_domain(self) -> tuple[float, ...]:
        return self.growth.origin[:2] if self.growth else (self.low, self.high)

    @property
    def size(self) -> int:
        """How many control points a class's curves have."""
        return len(self.categories) + self.has_empty

    @property
    def unknown(self) -> float:
        """What kernels are given for an unknown category. In training it is an empty cell."""
        return nan

    @property
    def indexing(self) -> Scaling:
        """A class's scaling."""
        return shifted(fill=float(len(self.categories)) if self.has_empty else self.fill)

    @property
    def span(self) -> str:
        """The domain as it is shown."""
        if self.kind == "date":
            return f"[{iso_of_days(self.low)}, {iso_of_days(self.high)}]"
        return f"[{self.low:.6g}, {self.high:.6g}]"

    def fenced(self, x: Expr) -> Expr:
        """The cell, or beyond the fence infinity, which scalings take for an empty cell."""
        low, high = self.fence
        x = apply("if_less", low, x, x, inf) if low > -inf else x
        return apply("if_less", x, high, x, inf) if high < inf else x


@dataclass(frozen=True)
class Channel:
    """An input under one scaling: a source of the first layer.

    A date has several: a clamped one for its level, an extended one, and one for each cycle.
    """

    input: int
    scaling: Scaling

    @property
    def marks_empty(self) -> bool:
        """Whether the channel only says if a number's cell is empty."""
        return self.scaling.kind == EMPTY.kind


@dataclass(frozen=True)
class Target:
    """The output: columns of numbers, or one class, whose `labels` are as declared or else sorted.

    `centres` has a value for each output node, which statistics subtract to avoid cancellation.
    If it `is_logged`, the nodes stand for the columns' logarithms. Every target has the `sign`.
    With an `exposure`, which is a column, the network gives the target for one unit of that.
    """

    names: tuple[str, ...]
    labels: tuple[Category, ...]
    centres: tuple[float, ...]
    is_logged: bool = False
    sign: Sign = "any"
    exposure: str | None = None

    @property
    def width(self) -> int:
        return len(self.centres)

    @property
    def as_written(self) -> "Target":
        """The target whose `target_columns` are the table's own, as predictions are."""
        return replace(self, is_logged=False, exposure=None)

    @property
    def is_boolean(self) -> bool:
        """Whether the labels are those that a column of booleans is read as."""
        return {*self.labels} == {"False", "True"}


@dataclass(frozen=True)
class Network:
    """A network's columns, scales and wiring.

    `inputs` are in the order of the training table, and `channels` in that of the model file.
    """

    inputs: tuple[Input, ...]
    channels: tuple[Channel, ...]
    target: Target
    wiring: Wiring

    @property
    def widths(self) -> list[int]:
        """The widths as the model file counts them: by inputs, not by channels."""
        return [len(self.inputs), *self.wiring.widths[1:]]

    @property
    def declared_inputs(self) -> tuple[Input, ...]:
        """The inputs in the model file's order."""
        return tuple(self.inputs[at] for at in dict.fromkeys(each.input for each in self.channels))

    @cached_property
    def clamped_channels(self) -> dict[int, Input]:
        """The channels that clamp a number or a date to its domain, each with its input."""
        return {
            at: column
            for at, each in enumerate(self.channels)
            if (column := self.inputs[each.input]).kind in ("number", "date")
            if not (each.marks_empty or each.scaling.is_extended or each.scaling.is_cycle)
        }

    @cached_property
    def extended_inputs(self) -> frozenset[str]:
        """The inputs with a curve that goes on beyond their domain."""
        extended = (each for each in self.channels if each.scaling.is_extended)
        return frozenset(self.inputs[each.input].name for each in extended)

    def in_order(self, names: Sequence[str]) -> "Network":
        """The same network, with its inputs in the order of `names`."""
        places = {name: at for at, name in enumerate(names)}
        inputs = tuple(sorted(self.inputs, key=lambda each: places[each.name]))
        places = {each.name: at for at, each in enumerate(inputs)}
        channels = (Channel(places[self.inputs[c.input].name], c.scaling) for c in self.channels)
        return Network(inputs, tuple(channels), self.target, self.wiring)

    def in_declared_order(self) -> "Network":
        return self.in_order([each.name for each in self.declared_inputs])

    def channel_expressions(self, cells: Sequence[Expr]) -> list[Expr]:
        """Each channel's t, from the inputs' cells. A class's cell is its index."""
        fenced = [each.fenced(cell) for each, cell in zip(self.inputs, cells, strict=True)]
        return [each.scaling.expression(fenced[each.input]) for each in self.channels]

    @property
    def input_kinds(self) -> dict[str, Kind]:
        """How to read each column that a prediction needs: the inputs, and any exposure."""
        kinds = {each.name: _kind(each.categories, is_open=True) for each in self.inputs}
        return kinds | ({self.target.exposure: "number"} if self.target.exposure else {})

    @property
    def given_names(self) -> list[str]:
        """The cells of a row to predict, in order: the inputs, and then any exposure."""
        return list(self.input_kinds)

    @property
    def exposure_place(self) -> int | None:
        """The exposure's place among `given_names`."""
        return self.given_names.index(name) if (name := self.target.exposure) else None

    @property
    def target_kinds(self) -> dict[str, Kind]:
        return dict.fromkeys(self.target.names, _kind(self.target.labels))

    def ends(self, edge: Edge) -> tuple[str, str]:
        """The display names of an edge's source and target."""
        return (
            self.node_name(edge.layer, edge.source),
            self.node_name(edge.layer + 1, edge.target),
        )

    def node_name(self, depth: int, node: int) -> str:
        """A node's display name. Depth 0 holds the channels, and the greatest depth the outputs."""
        if depth == 0:
            channel = self.channels[node]
            column, kind = self.inputs[channel.input], channel.scaling.kind
            is_part = channel.marks_empty or (column.kind == "date" and kind != "minmax")
            return f"{kind}({column.name})" if is_part else column.name
        if depth < self.wiring.depth:
            return f"h{depth}.{node + 1}"
        names, labels = self.target.names, self.target.labels
        return f"{names[0]}={spell(labels[node])}" if len(labels) > 2 else names[node]


def spell(category: Category) -> str:
    """A category as it stands in a table."""
    return category if isinstance(category, str) else numerals.spell(float(category))


def _kind(categories: tuple[Category, ...], is_open: bool = False) -> Kind:
    """How to read a column with these categories.

    If it `is_open` to new categories and they are codes such as EU, then NA is read as a label.
    """
    if not (texts := [category for category in categories if isinstance(category, str)]):
        return "number"
    return frozenset([*texts, "NA"] if is_open and are_codes(texts) else texts)
