"""Matplotlib figures, with no window and no global state."""

from pathlib import Path
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.base.extras import require
from qkanc.base.files import PathLike, replacing

_FORMATS = ("png", "svg", "pdf")


def new_figure(width: float, height: float) -> Any:
    """A new figure, with its size in inches."""
    return require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def check_picture(path: PathLike) -> str:
    """The format that the file's extension names, if such a picture can be drawn."""
    require("matplotlib", "plot")
    if (kind := Path(path).suffix[1:].lower()) not in _FORMATS:
        hint = f"end its name with one of .{', .'.join(_FORMATS)}"
        raise InputError("this is not the name of a picture", Place(str(path)), hint)
    return kind


def save_figure(figure: Any, path: PathLike) -> None:
    """Save a figure in the format that the file's extension names."""
    kind = check_picture(path)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=110)
