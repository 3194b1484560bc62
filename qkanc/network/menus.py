"""What a budget may choose for each edge, and the network that a choice of forms gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from qkanc.curves import Bezier, BSpline, Categories, Curve, Fourier, Polyline
from qkanc.curves.continued import straight_beyond
from qkanc.encodings import Binary, Encoding
from qkanc.language.budget import Budget
from qkanc.language.spec import EdgeOptions, ModelSpec, Scale
from qkanc.network.defaults import scaling_of
from qkanc.network.edges import options_by_edge
from qkanc.network.network import Channel, Network
from qkanc.network.wiring import Edge, wire

_POLYNOMIALS = Bezier(1), Bezier(2), Bezier(3)
_CURVES = (
    *_POLYNOMIALS,
    *(BSpline(count, 1) for count in (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64, 128)),
    *(BSpline(count, 2) for count in (2, 3, 4, 6, 8)),
    *(BSpline(count) for count in (4, 8, 16)),
)
_STRAIGHTENED: dict[Curve, Curve] = {Bezier(2): BSpline(1, 2), Bezier(3): BSpline(1)}
_HARMONICS = 1, 2, 3, 4, 6, 8, 12
_BITS = 1, 2, 3, 4, 5, 6, 8, 11, 16
_SCALES: tuple[Scale, ...] = "minmax", "log", "quantile"


class Form(NamedTuple):
    """A curve in use. In the first layer, `source` is the channel that has its scale."""

    source: int
    curve: Curve
    encoding: Encoding


class Tariff:
    """What a budget counts, in bits. By itself, that is the control points alone."""

    def curve(self, edge: Edge, form: Form) -> int:
        return form.curve.size * len(form.encoding.weights)

    def source(self, layer: int, source: int) -> int:
        """What a channel or a hidden node costs, once, if any curve reads it."""
        return 0


def budgeted(edge: Edge) -> Edge:
    """The edge, with the bits that its file leaves out settled by the budget, not by the fit."""
    return replace(edge, chooses_bits=False, is_budgeted=edge.chooses_bits)


@dataclass(frozen=True)
class Menu:
    """The forms that an edge may take. If it `is_required`, it may not be switched off."""

    edge: Edge
    sources: tuple[int, ...]
    curves: tuple[Curve, ...]
    encodings: tuple[Encoding, ...]
    is_required: bool

    @property
    def cheapest(self) -> Form:
        return Form(self.sources[0], self.curves[0], self.encodings[0])


@dataclass(frozen=True, eq=False)
class Menus:
    """A menu for each edge of a network, whose channels hold every scale that is on offer."""

    network: Network
    each: tuple[Menu, ...]
    tariff: Tariff = field(default_factory=Tariff)

    @staticmethod
    def of(
        network: Network,
        model: ModelSpec,
        samples: Mapping[str, np.ndarray],
        budget: Budget,
        exact: bool,
    ) -> "Menus":
        """Inputs with sorted `samples` may change scale. If `exact`, hidden curves are Bézier."""
        channels = {channel: at for at, channel in enumerate(network.channels)}
        encodings = tuple(Binary(bits) for bits in _BITS if bits <= budget.most_bits_a_point)
        scaled: dict[int, tuple[int, ...]] = {}
        for at, column in network.clamped_channels.items():
            if column.kind == "number" and column.name in samples:
                channel = network.channels[at]
                sample = np.clip(samples[column.name], column.low, column.high)
                scales = _SCALES if len(np.unique(sample)) > 2 else ()
                own = (Channel(channel.input, scaling_of(column, e, sample)) for e in scales)
                found = (channels.setdefault(each, len(channels)) for each in (channel, *own))
                scaled[at] = tuple(dict.fromkeys(found))

        def menu(edge: Edge, options: EdgeOptions) -> Menu:
            is_class = isinstance(edge.curve, Categories)
            if is_class or options.curve:
                curves: tuple[Curve, ...] = (edge.curve,)
            elif isinstance(edge.curve, Polyline) and edge.is_extended:
                curves = Bezier(1), edge.curve  # a finer trend would take over the cycles
            elif isinstance(edge.curve, Fourier):
                curves = tuple(replace(edge.curve, harmonics=count) for count in _HARMONICS)
            else:
                curves = _POLYNOMIALS[:2] if edge.layer and exact else _CURVES
                if isinstance(edge.curve, Polyline):
                    curves += (edge.curve,)
                if edge.is_extended or (edge.layer and network.extended_inputs and not exact):
                    curves = tuple(each for each in curves if straight_beyond(each) is each)
                elif edge.layer and budget.is_packed and not exact:
                    # Far outside its domain, a polynomial would outgrow 32 bits.
                    curves = tuple(_STRAIGHTENED.get(each, each) for each in curves)
            # An explicit polynomial or Fourier curve is meant in x itself.
            is_literal = options.curve and not isinstance(edge.curve, BSpline)
            is_scaled = edge.layer or options.scale or is_literal or edge.source not in scaled
            return Menu(
                edge,
                (edge.source,) if is_scaled else scaled[edge.source],
                tuple(sorted(curves, key=lambda curve: curve.size)),
                (edge.encoding,) if options.encoding else encodings,
                bool(options.curve and (options.encoding or not is_class)),
            )

        menus = map(menu, network.wiring.edges, options_by_edge(network, model))
        return Menus(replace(network, channels=tuple(channels)), tuple(menus))

    def least_bits(self, index: int) -> int:
        menu = self.each[index]
        return self.tariff.curve(menu.edge, menu.cheapest)

    def network_of(self, forms: Sequence[Form | None]) -> tuple[Network, list[int]]:
        """The network with these forms, and for each of its edges the index of its menu."""
        offered, edges = self.network.channels, list(self._edges(forms))
        ranks = {at: rank for rank, at in enumerate(dict.fromkeys(e.input for e in offered))}
        used = sorted(
            {edge.source for edge in edges if not edge.layer},
            key=lambda at: (offered[at].marks_empty, ranks[offered[at].input], at),
        )
        places = {at: place for place, at in enumerate(used)}
        edges = [e if e.layer else replace(e, source=places[e.source]) for e in edges]
        ends = [(edge.layer, edge.source, edge.target) for edge in edges]
        order = sorted(range(len(edges)), key=ends.__getitem__)
        widths = len(used), *self.network.wiring.widths[1:]
        wiring = wire(widths, tuple(edges[index] for index in order))
        return replace(self.network, channels=tuple(offered[e] for e in used), wiring=wiring), order

    def _edges(self, forms: Sequence[Form | None]) -> Iterator[Edge]:
        pairs = list(zip(self.each, forms, strict=True))
        # A curve that is switched off adds no channel of its own.
        read = {m.sources: form.source for m, form in pairs if form and not m.edge.layer}
        for menu, form in pairs:
            own = form or menu.cheapest
            if not form and not menu.edge.layer:
                own = own._replace(source=read.get(menu.sources, own.source))
            yield replace(budgeted(menu.edge), **own._asdict(), is_off=not form)
