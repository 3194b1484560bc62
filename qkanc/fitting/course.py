"""What a member is taught: the rows in its kernel's form, and its own lesson."""

from dataclasses import dataclass

import numpy as np

from qkanc.base.threads import ordered_map
from qkanc.fitting import tuning
from qkanc.fitting.sheets import Sheet, sheets_of
from qkanc.fitting.tuning import Style
from qkanc.kernels.batch_gradient import STRIP
from qkanc.losses.loss import Standard
from qkanc.losses.squared import Mse
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.rows import Rows

_MOMENTS_ROWS = 4096
# Rows are rearranged in blocks that stay in the cache, and a thread takes several.
_CACHE_ROWS, _THREAD_ROWS = 1 << 12, 1 << 16


class Course:
    """What the members of one fit share: the sheets, the units, and the scale of each input.

    Numbers are fitted in units of about their spread, which single precision can hold.
    """

    def __init__(self, wiring: Wiring, loss: MeanLoss, sample: Rows) -> None:
        self.sheets, self.widths = sheets_of(wiring), wiring.widths
        means, spreads = loss.scale.means, np.sqrt(loss.scale.variances)
        self.standard = (  # all squared errors share their kernels
            Standard(Mse(), (), means, spreads, means, spreads)
            if loss.per_row.is_squared_error
            else loss.per_row.standard(means, spreads)
        )
        self.origins, self.units = self.standard.origins, self.standard.units
        self.first_nodes = means - self.origins
        # A few made-up rows of every class keep the log odds of a pure region from running away.
        doubt = min(tuning.DOUBT_ROWS / loss.rows, tuning.MOST_DOUBT)
        self._doubt = np.float32(doubt * loss.per_row.gives_probabilities)
        self._usual = loss.per_row.predictions(means[None])[0] if self._doubt else 0
        some = sample.channels[:, :: len(sample.weights) // _MOMENTS_ROWS + 1]
        self.moments = np.column_stack([some.mean(axis=1), some.std(axis=1)]).astype(np.float32)

    def cells(self, rows: Rows) -> np.ndarray:
        """The rows as the kernel reads them. A vector's worth of spare cells lies beyond.

        A row's last cell is the root of its weight. It is also drawn that often, since gradients of
        very uneven size would swamp Adam's estimate of their noise.
        """
        first, count = self.sheets[0], len(rows.weights)
        width = len(first) + len(self.units) + 1
        cells = _room(count, width)
        channels = [sheet.node for sheet in first]
        stretches = np.array([sheet.stencil[1] for sheet in first])
        unit = rows.weights.mean() / np.sqrt(rows.weights).mean()

        def fill(first_row: int) -> None:
            for start in range(first_row, min(first_row + _THREAD_ROWS, count), _CACHE_ROWS):
                own = cells[some := slice(start, start + _CACHE_ROWS)].T
                own[: len(first)] = rows.channels[channels, some] * stretches[:, None]
                targets = self.standard.targets(rows.targets[some])
                own[len(first) : -1] = (targets + self._doubt * (self._usual - targets)).T
                own[-1] = np.sqrt(rows.weights[some]) / unit

        list(ordered_map(fill, range(0, count, _THREAD_ROWS)))
        return cells

    @staticmethod
    def copied(cells: np.ndarray) -> np.ndarray:
        return np.add(cells, 0, out=_room(*cells.shape))


def _room(count: int, width: int) -> np.ndarray:
    return np.zeros(count * width + STRIP, np.float32)[: count * width].reshape(count, width)


@dataclass(frozen=True)
class Lesson:
    """How one member is trained. `rows` is the number of different rows that it will meet.

    They and the style decide its steps, unless it goes on from a fit for a given `length`.
    """

    style: Style
    nodes: range
    rows: float
    seed: int
    length: int | None = None

    @property
    def batch(self) -> int:
        return tuning.BATCH_ROWS * (2 if self.rows > tuning.ROWS_FOR_LARGE_BATCHES else 1)

    @property
    def steps(self) -> int:
        if self.length is not None:
            return self.length
        rows = max(self.rows, tuning.FEWEST_EPOCH_ROWS)
        fading = min(tuning.MOST_EPOCH_ROWS / rows, 1) ** tuning.EPOCHS_FADING
        return int(max(self.style.epochs * fading, 1) * rows / self.batch)

    def places(self, sheet: Sheet) -> np.ndarray:
        """The sheet's places that are the member's. Only the first hidden layer is shared out."""
        nodes = self.nodes
        return sheet.places[:, nodes.start : nodes.stop] if sheet.layer < 2 else sheet.places
