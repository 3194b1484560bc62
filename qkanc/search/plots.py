"""Learning curves as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.extras import require
from qkanc.base.files import PathLike, replacing
from qkanc.search.episodes import Learning

_POINTS = 25
_FORMATS = ("png", "svg", "pdf")


def draw_curves(axes: Any, runs: Mapping[str, Sequence[Learning]], measure: str) -> None:
    """For each label the mean of its runs, within a band from the least to the greatest."""
    for label, learnings in runs.items():
        values = np.array([each.curve(measure, _POINTS) for each in learnings], float)
        episodes = (np.arange(_POINTS) + 0.5) / _POINTS * len(learnings[0].episodes)
        (line,) = axes.plot(episodes, values.mean(axis=0), label=label)
        band = values.min(axis=0), values.max(axis=0)
        axes.fill_between(episodes, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="episode", ylim=(0, 1.03 if measure == "success" else None))
    axes.spines[["top", "right"]].set_visible(False)


def plot_learning(runs: Mapping[str, Sequence[Learning]], path: PathLike) -> None:
    if (kind := Path(path).suffix[1:].lower()) not in _FORMATS:
        hint = f"end its name with one of .{', .'.join(_FORMATS)}"
        raise InputError("this is not the name of a picture", Place(str(path)), hint)
    figure = require("matplotlib.figure", "plot").Figure((9, 3.6), layout="constrained")
    labels = {"success": "share of episodes that succeed", "steps": "steps in an episode"}
    for axes, (measure, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        draw_curves(axes, runs, measure)
        axes.set_ylabel(label)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=110)
