"""A guide's curves, as a picture."""

import numpy as np

from qkanc.base.files import PathLike
from qkanc.base.pictures import new_figure, save_figure
from qkanc.circuits.guides.guide import HALVES, OUTPUTS, Guide, seen
from qkanc.circuits.stabilisers.sweeps import LOOSE_INNER

# For each input: its axis's label, and the values that are marked on it.
_AXES = {
    "crossings": ("crossings, less 1", (0, 1, 3, 8, 20)),
    "detour": ("detour: excess crossings", (0, 0.2, 0.5, 1, 3)),
    "balance": ("balance: smaller side / larger", (0, 0.1, 0.25, 0.5, 1)),
    "entropy": ("entropy, in bits", (0, 1, 2, 4, 8, 20)),
    "slack": ("slack: bits below the most", (0, 1, 2, 4, 10)),
}
_ROWS = {
    "log of the factor on\na bit's plain cost": OUTPUTS[:1],
    "price of a move, in bits,\nby its detected sides": OUTPUTS[1 : LOOSE_INNER + 1],
    "price of a sign on\nevery pair, in bits": OUTPUTS[LOOSE_INNER + 1 :],
}
_POINTS = 60


def plot_curves(guide: Guide, path: PathLike) -> None:
    """Draw each output along each input, with the others at their middles.

    With no hidden layer, as in a guide's KAN, each line is one edge's curve plus a constant.
    """
    figure, middles = new_figure(14, 7.5), np.array(list(HALVES.values()))
    grid = figure.subplots(len(_ROWS), len(HALVES), sharex="col", sharey="row")
    for column, name in enumerate(HALVES):
        label, marks = _AXES[name]
        values = np.tile(middles, (len(marks), 1))
        values[:, column] = marks
        ticks, rows = seen(values)[:, column], np.zeros((_POINTS, len(HALVES)))
        rows[:, column] = np.linspace(ticks[0], ticks[-1], _POINTS)
        outputs = guide.outputs(rows)
        for axes, names in zip(grid[:, column], _ROWS.values(), strict=True):
            axes.axhline(0, color="0.75", linewidth=0.8)
            for each in names:
                axes.plot(rows[:, column], outputs[:, OUTPUTS.index(each)], label=each)
        axes.set_xticks(ticks, [f"{mark:g}" for mark in marks])
        axes.set_xlabel(label)
    for row, label in zip(grid, _ROWS, strict=True):
        row[0].set_ylabel(label)
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(f"{guide.network}. Plain scoring is 0 everywhere.")
    save_figure(figure, path)
