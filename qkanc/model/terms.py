"""Each input's term in the first layer's nodes, and its mean over the training rows."""

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.kernels.layers import LayerKernel
from qkanc.kernels.scaler import Scaler
from qkanc.model.fitted import Fitted
from qkanc.network.bundle import Bundle
from qkanc.network.network import Network
from qkanc.statistics.features import features_of
from qkanc.statistics.sketch import Bins, Sketch

_BLOCK_CELLS = 1 << 17


class Terms:
    """The first layer, with its inputs kept apart, or `by_channel` their channels too."""

    def __init__(self, network: Network, points: np.ndarray, by_channel: bool = False) -> None:
        owners = [at if by_channel else each.input for at, each in enumerate(network.channels)]
        inputs, nodes = self.shape = max(owners) + 1, network.wiring.widths[1]
        starts = [owner * nodes for owner in owners]
        apart = [
            Bundle(
                each.curve, each.source, starts[each.source] + each.target, each.width, each.offset
            )
            for each in network.wiring.bundles[0]
        ]
        self._layer, self._points = LayerKernel(apart, inputs * nodes), points
        self.block_rows = max(_BLOCK_CELLS // (inputs * nodes), 1)

    def __call__(self, channels: np.ndarray) -> np.ndarray:
        """From rows by channels, to rows by inputs by nodes."""
        return self._layer.forward(channels, self._points).reshape(-1, *self.shape)

    def mean(self, channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum over rows, where `weights` is rows by inputs."""
        total, step = np.zeros(self.shape), self.block_rows
        for at in range(0, len(channels), step):
            total += np.einsum(
                "ri,rin->in", weights[at : at + step], self(channels[at : at + step])
            )
        return total


def mean_terms(fitted: Fitted) -> np.ndarray:
    """Each term's mean over the training rows, as inputs by nodes, from what the model keeps."""
    if fitted.mean_terms is not None:
        return fitted.mean_terms
    network = fitted.network
    for name in sorted({str(term.set) for term in fitted.recipe.errors}):  # `train` comes first
        if name not in fitted.counted or not fitted.counted[name].weight > 0:
            continue
        if not fitted.memory:
            rule = _from_statistics(network, fitted.statistics[name].matrix)
        elif len((sketch := fitted.memory.sketches[name]).shares):
            rule = _from_sketch(network, sketch)
        else:
            continue
        means = np.zeros(network.widths[:2])
        by_channel = Terms(network, fitted.points, by_channel=True).mean(*rule)
        np.add.at(means, [channel.input for channel in network.channels], by_channel)
        return means
    return _at_medians(fitted.averaged.network, fitted.averaged.points)


def _from_statistics(network: Network, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights that give the exact mean of any combination of the features."""
    from qkanc.statistics.interpolation import interpolation_of  # other models need no scipy

    features = features_of(network.wiring)
    assert features is not None
    with serial_blas:
        interpolation = interpolation_of(features)
        weights = interpolation.on_values(matrix[:1, interpolation.kept] / matrix[0, 0])
    return interpolation.nodes, weights.T.repeat(len(network.channels), axis=1)


def _from_sketch(network: Network, sketch: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """Two points in each bin, which have the mean and the variance of its rows."""
    bins, masses = Bins(network), sketch.shares.sum(axis=0, dtype=float)
    within = np.arange(bins.sizes.max())
    is_real = within < bins.sizes[:, None]
    own = bins.starts[:-1, None] + within * is_real
    means, variances = sketch.moments[:, bins.slots(own)]
    t = np.hstack([means - np.sqrt(variances), means + np.sqrt(variances)])
    weights = np.tile(masses[own] * is_real, 2)[bins.owners]
    t = np.where(bins.is_whole[:, None], np.rint(t), t)
    return t.T, (weights / weights.sum(axis=1, keepdims=True)).T


def _at_medians(network: Network, points: np.ndarray) -> np.ndarray:
    """For a model that knows no more of its rows: a class is averaged, and a number its median."""
    cells = [np.array([e.unknown if e.categories else e.fill], float) for e in network.inputs]
    scaler = Scaler([channel.scaling for channel in network.channels])
    channels = scaler.bind([cells[channel.input] for channel in network.channels]).scale_all()
    return Terms(network, points)(channels.T)[0]
