"""Learning curves as a picture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qkanc.base.files import PathLike
from qkanc.base.pictures import new_figure, save_figure
from qkanc.circuits.learning.episodes import Learning

_POINTS = 25


def draw_curves(axes: Any, runs: Mapping[str, Sequence[Learning]], measure: str) -> None:
    """Plot each label's mean over its runs, in a band from the least to the greatest."""
    for label, learnings in runs.items():
        values = np.array([each.curve(measure, _POINTS) for each in learnings], float)
        episodes = (np.arange(_POINTS) + 0.5) / _POINTS * len(learnings[0].episodes)
        (line,) = axes.plot(episodes, values.mean(axis=0), label=label)
        band = values.min(axis=0), values.max(axis=0)
        axes.fill_between(episodes, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="episode", ylim=(0, 1.03 if measure == "success" else None))
    axes.spines[["top", "right"]].set_visible(False)


def plot_learning(runs: Mapping[str, Sequence[Learning]], path: PathLike) -> None:
    figure = new_figure(9, 3.6)
    labels = {"success": "share of episodes that succeed", "steps": "steps in an episode"}
    for axes, (measure, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        draw_curves(axes, runs, measure)
        axes.set_ylabel(label)
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=2, frameon=False, fontsize="small")
    save_figure(figure, path)
