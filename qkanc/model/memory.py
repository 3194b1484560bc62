"""What a model without statistics keeps of its rows, so that it can be updated approximately."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qkanc.statistics.sketch import Sketch
from qkanc.statistics.sums import Statistics


@dataclass(frozen=True, eq=False)
class Memory:
    """`counts` has each set's statistics of the targets alone, and `sketches` its inputs.

    `offsets` lead from the model's control points to the continuous fit, since a small update
    would be lost in the rounding. `loss` is that fit's. `styles` are those of its members.
    """

    counts: Mapping[str, Statistics]
    sketches: Mapping[str, Sketch]
    offsets: np.ndarray
    loss: float
    styles: tuple[tuple[float, ...], ...]
