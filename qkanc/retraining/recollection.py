"""A model's old rows, made up from its memory."""

from dataclasses import replace

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting import tuning
from qkanc.kernels.stack import stack_of
from qkanc.losses import RowOutputs
from qkanc.model.fitted import Fitted
from qkanc.network.growing import argument_maps
from qkanc.network.lattice import Lattice
from qkanc.network.network import Network
from qkanc.objective.rows import Rows
from qkanc.retraining.carrying import carried_points, old_channel, old_indices
from qkanc.statistics.sketch import Bins, Sketch


class Recollection:
    """One model's old rows, as far as its memory gives them, on a network that may have grown."""

    def __init__(self, fitted: Fitted, network: Network) -> None:
        assert fitted.memory
        self._fitted, self._network, self._memory = fitted, network, fitted.memory
        wiring = fitted.network.wiring
        fit = wiring.to_coordinates(fitted.points + fitted.memory.offsets)
        unrounded = Lattice(fit, fitted.lattice.step, fitted.lattice.top)
        self.points = carried_points(
            replace(fitted, lattice=unrounded, levels=0 * fitted.levels), network
        )
        self.bins = Bins(network)
        self.sketches = {
            name: _carried(each, fitted.network, network, self.bins)
            for name, each in fitted.memory.sketches.items()
        }

    def rows(
        self, name: str, weight: float, rows: float, news: float, seed: int
    ) -> tuple[Rows, float]:
        """Made-up rows of this weight in all, for that many old ones, and the fit's loss on them.

        `news` is the share of the weight that other rows will have, or 1 in a merge.
        """
        wiring, loss = self._network.wiring, self._fitted.recipe.loss
        if news == 1:
            count = tuning.MERGED_ROWS
        elif self._memory.styles:
            ample = np.clip(rows * tuning.REHEARSED_SHARE, *tuning.REHEARSED_ROWS)
            count = round(max(ample * min(news / tuning.AMPLE_NEWS, 1), tuning.FEWEST_REHEARSED))
        else:
            needed = round(
                tuning.REHEARSED_ROWS_A_POINT * min(wiring.size / wiring.widths[-1], rows)
            )
            count = max(needed, tuning.FEWEST_FOR_GAUSS_NEWTON)
        count = min(count, tuning.MOST_REHEARSED_CELLS // len(self._network.channels) + 1)
        channels = self.sketches[name].drawn(self.bins, count, derive(seed, "rehearsal", name))
        nodes = stack_of(wiring).forward(channels.T, self.points)[-1]
        places, weights = loss.stand_ins(count)
        if len(places) > count:
            channels, nodes = channels.take(places, 1), nodes[places]
        targets = loss.labels(nodes)
        value = loss.value(RowOutputs(nodes, targets, weights, np.ones(nodes.shape[1])))
        return Rows(channels, targets, weights * weight), value

    def weights(self) -> dict[str, np.ndarray]:
        """The regularisers' weights. Curves that are new take their layer's median."""
        old, new = self._fitted.network.wiring, self._network.wiring
        if len(old.edges) == len(new.edges):
            return dict(self._fitted.weights)
        places = {tuple(ends): at for at, ends in enumerate(old.ends.T.tolist())}
        found = np.array([places.get(tuple(ends), -1) for ends in new.ends.T.tolist()])
        return {
            kind: np.where(found < 0, np.median(own[old.ends[0] == 0]), own[found])
            for kind, own in self._fitted.weights.items()
        }


def _carried(sketch: Sketch, old: Network, new: Network, bins: Bins) -> Sketch:
    if (old.channels, old.wiring) == (new.channels, new.wiring):
        return sketch
    before, maps = Bins(old), argument_maps(old, new)
    moments = np.zeros((2, len(new.channels), before.sizes.max()))
    for channel, own in enumerate(moments.swapaxes(0, 1)):
        if (source := old_channel(old, new, channel)) is None:
            continue  # no old cell was empty
        found = sketch.moments[:, slice(*before.slot_starts[source : source + 2])]
        own[:, : found.shape[1]] = found
        if source in maps:
            own *= [[maps[source].slope], [maps[source].slope ** 2]]
            own[0] += maps[source].offset
        for index, was in enumerate(old_indices(old, new, channel) or ()):
            if was is not None:
                own[0, was] = index
    return sketch.moved(before, bins, moments)
