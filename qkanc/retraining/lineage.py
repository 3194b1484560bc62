"""Hands the calibration of intervals on from old models to a new one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qkanc.base.deferred import Deferred
from qkanc.intervals.axes import GRID_POINTS, axes_of, binned, read
from qkanc.intervals.calibration import Calibration
from qkanc.model.fitted import Fitted
from qkanc.network.growing import argument_maps
from qkanc.network.network import Network
from qkanc.retraining.carrying import old_channel, old_indices

_GRID = np.linspace(0, 1, GRID_POINTS)


def inherited(
    models: Sequence[Fitted], network: Network, decay: float = 1.0
) -> Deferred[Calibration | None]:
    """The models' calibrations as one, for a network that may have grown from theirs."""
    parts = [
        (each.calibration, each.network, each.counted["train"].weight)
        for each in models
        if each.calibration
    ]

    def work() -> Calibration | None:
        found, total = None, 0.0
        for deferred, old, weight in parts:
            if own := deferred.get():
                own, total = _carried(own, old, network), total + weight
                found = found.merged(own, weight / total) if found else own
        return found and found.decayed(decay)

    return Deferred(work, needs=[each[0] for each in parts])


def _carried(calibration: Calibration, old: Network, new: Network) -> Calibration:
    if old.channels == new.channels and old.inputs == new.inputs:
        return calibration
    old = old.in_order([each.name for each in new.inputs])
    maps = argument_maps(old, new)

    def moved(at: int, table: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if indices := old_indices(old, new, at):  # a new category starts with the usual scale
            places = [-1 if each is None else each for each in indices]
            return np.append(table, shares @ table)[places], np.append(shares, 0)[places]
        if not (affine := maps.get(at)):
            return table, shares
        axis = axes_of(new)[at]
        before = axis.places((_GRID - affine.offset) / (affine.slope or np.inf))
        after = axis.places(affine.offset + affine.slope * _GRID)
        return read(table, before), binned(GRID_POINTS, after, shares)

    sources, outputs = [old_channel(old, new, at) for at in range(len(new.channels))], []
    never_empty = 0 * _GRID, 1.0 * (_GRID == 0)
    for own in calibration.outputs:
        pairs = [
            never_empty if source is None else moved(at, own.tables[source], own.shares[source])
            for at, source in enumerate(sources)
        ]
        tables, shares = map(list, zip(*pairs, (own.tables[-1], own.shares[-1]), strict=True))
        outputs.append(replace(own, tables=tables, shares=shares))
    return replace(calibration, outputs=tuple(outputs))
