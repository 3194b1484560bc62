"""A trained model in integers: its packed table, the scales of its columns and its worst error."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real

import numpy as np

from qkanc.base.errors import InputError, suggest
from qkanc.data import Table as Rows
from qkanc.export.c_integer_outputs import Ending, ending
from qkanc.export.fixed_point import FixedLayer
from qkanc.model.fitted import Fitted
from qkanc.network.network import Network
from qkanc.network.rows import EMPTY, category_codes
from qkanc.packing.layout import LayerRecord, parts_by_layer, sources_of, write
from qkanc.packing.scales import EMPTY_CELL, LARGEST_CELL, input_scales, within_reach
from qkanc.packing.sources import T_BITS, Kind
from qkanc.packing.table import Table

# The model does not know its exposures. This suits both parts of a year and whole populations.
_EXPOSURE_SCALE = 1000.0


@dataclass(frozen=True, eq=False)
class IntegerModel:
    """`scales` has each input's, in order, and then any exposure's. A class's index has None."""

    network: Network
    scales: dict[str, float | None]
    table: Table
    layers: list[LayerRecord]
    kinds: set[Kind]
    ending: Ending

    @property
    def reaches(self) -> dict[str, tuple[float, float]]:
        """For each input that goes on beyond its domain, how far the integers follow it."""
        found: dict[str, tuple[float, float]] = {}
        for channel in self.network.channels:
            if channel.scaling.is_extended:
                name = self.network.inputs[channel.input].name
                low, high = within_reach(channel.scaling).parameters[1:3]
                before = found.get(name, (-inf, inf))
                found[name] = max(low, before[0]), min(high, before[1])
        return found

    def cells(self, rows: Rows) -> np.ndarray:
        """The integers for these rows: rows by inputs."""
        classes, found = {e.name: e.categories for e in self.network.inputs if e.categories}, []
        for name, scale in self.scales.items():
            column = rows.columns[name]
            if name not in classes:
                scaled = np.clip(
                    np.rint(np.asarray(column) * (scale or 1)), -LARGEST_CELL, LARGEST_CELL
                )
                found.append(np.where(np.isnan(scaled), EMPTY_CELL, scaled))
                continue
            indices = category_codes(column, own := classes[name])
            codes = np.rint(np.array(own, float) * scale) if scale else np.arange(len(own))
            known = np.where(indices >= 0, codes[indices.clip(0)], LARGEST_CELL)
            found.append(np.where(indices == EMPTY, EMPTY_CELL, known))
        return np.column_stack(found).astype(np.int32)


def integer_model(fitted: Fitted, given: Mapping[str, float]) -> IntegerModel:
    """`given` has the scales of any inputs and outputs that are not to get their default."""
    network, exposure = fitted.network, fitted.network.target.exposure
    _check(given, [*network.given_names, *network.target.names])
    given = {name: float(each) for name, each in given.items()}
    own = input_scales(network, given)
    scales = {each.name: scale for each, scale in zip(network.inputs, own, strict=True)}
    exposed = None
    if exposure:
        scale = scales.setdefault(exposure, given.get(exposure, _EXPOSURE_SCALE))
        exposed = list(scales).index(exposure), scale or 1.0
    *hidden, last = layers = parts_by_layer(network, fitted.lattice.edges_in_use(network.wiring))
    sources = sources_of(network, layers[0][1], own, fitted.averaged.derived)
    records, spans, bits = [], {at: each.span for at, each in sources.items()}, T_BITS
    for nodes, parts in hidden:
        layer = FixedLayer(fitted, nodes, parts, spans, bits)
        bits = layer.point_bits()
        record, found = layer.rounded(np.full(nodes, 2.0**bits))
        records.append(record)
        spans = dict(enumerate(found))
    end = ending(fitted, FixedLayer(fitted, *last, spans, bits), given, exposed)
    table = write(Table(), sources, records := [*records, end.record])
    if (budget := fitted.recipe.budget) and budget.is_packed and table.byte_count > budget.limit:
        message = f"at these scales the table takes {table.byte_count:,} bytes"
        hint = "give smaller scales, or train with a few bytes to spare"
        raise InputError(f"{message}, and `{budget}` allows {budget.limit:,}", hint=hint)
    return IntegerModel(network, scales, table, records, {e.kind for e in sources.values()}, end)


def _check(given: Mapping[str, float], names: list[str]) -> None:
    for name, scale in given.items():
        if name not in names:
            message = f"the model has no column `{name}` to give a scale to"
            raise InputError(message, hint=suggest(str(name), names))
        if not (isinstance(scale, Real) and 1e-150 < scale < 1e150):
            message = f"the scale of `{name}` is {scale!r}"
            raise InputError(message, hint="give a number above 0, such as 100 for hundredths")
