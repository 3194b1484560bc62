"""About what each curve and each channel adds to the table, for a budget in bytes to weigh."""

from dataclasses import dataclass, replace

from qkanc.network.menus import Form, Menus, Tariff
from qkanc.network.wiring import Edge
from qkanc.packing.layout import GAIN_BITS, HEIGHT_BITS, RESERVED, stored_spline
from qkanc.packing.scales import input_scales
from qkanc.packing.sources import source_of
from qkanc.packing.splines import finer
from qkanc.packing.table import Table

# The usual widths of a curve's fields: those that all have, and a spline's degree and intervals.
_CURVE_BITS, _SPLINE_BITS = GAIN_BITS + 5, 7


@dataclass(frozen=True)
class TableTariff(Tariff):
    menus: Menus
    channel_bits: list[int]

    @staticmethod
    def of(menus: Menus) -> "TableTariff":
        """A channel's fields are priced at the widths that they have if all are in use."""
        network, table = menus.network, Table(RESERVED)
        scales = input_scales(network, {})
        records = [
            source_of(each, network.inputs[each.input], scales[each.input]).fields
            for each in network.channels
        ]
        for fields in records:
            table.add(fields)
        return TableTariff(menus, [sum(table.width(name) for name, _ in own) for own in records])

    def curve(self, edge: Edge, form: Form) -> int:
        network, total = self.menus.network, 0
        own = replace(edge, curve=form.curve, encoding=form.encoding)
        for part in form.curve.parts:
            spline = stored_spline(network, own, part)
            total += spline.size * spline.bits + _CURVE_BITS + self._node_bits(edge.layer + 1)
            total += _SPLINE_BITS if spline.degree else finer(spline.bits)
        return total

    def source(self, layer: int, source: int) -> int:
        return HEIGHT_BITS + self._node_bits(layer) if layer else self.channel_bits[source]

    def _node_bits(self, depth: int) -> int:
        return (self.menus.network.wiring.widths[depth] - 1).bit_length()
