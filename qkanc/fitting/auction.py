"""One price for bits, at which every edge of a network with one hidden layer chooses its form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.fitting.allocation import affordable_edges
from qkanc.network.menus import Menus

# The logarithm of the price is searched between these, counted from that of all there is to gain.
_PRICES, _HALVINGS = (-16, 5), 30


class Bids(NamedTuple):
    """For each form of an edge: the change in the loss from having no curve, and its bits."""

    changes: np.ndarray
    bits: np.ndarray


def auction(
    menus: Menus, sources: Sequence[int], bids: Sequence[Bids], most: int
) -> tuple[np.ndarray, int]:
    """Each edge's form, or -1 for none, at the lowest price that keeps to `most`; and their bits.

    A hidden node and a channel must also pay for themselves.
    """
    changes = np.full((len(bids), max(len(each.bits) for each in bids)), np.inf)
    bits = np.zeros(changes.shape)
    for at, each in enumerate(bids):
        changes[at, : len(each.bits)], bits[at, : len(each.bits)] = each
    best = np.minimum(changes.min(axis=1), 0)
    is_needed = np.isin(range(len(bids)), [*affordable_edges(menus, best.tolist(), most)])
    layers, _, targets = menus.network.wiring.ends
    first, nodes = layers == 0, np.where(layers == 0, targets, sources)
    channels = np.array(sources)[first]
    channel_fees = np.array([menus.tariff.source(0, at) for at in range(channels.max() + 1)])
    node_fees = np.array([menus.tariff.source(1, at) for at in range(nodes.max() + 1)])

    def chosen(price: float) -> tuple[np.ndarray, int]:
        totals = changes + price * bits
        forms, values = totals.argmin(axis=1), np.where(is_needed, -np.inf, totals.min(axis=1))
        is_on = values < 0
        pays = np.bincount(channels, np.minimum(values, 0)[first]) + price * channel_fees < 0
        is_on[first] &= pays[channels]
        # A hidden curve's change assumes the best curves into its node, so theirs count from there.
        values = np.where(is_on, values, 0)
        values[first] = np.where(is_needed, 0, values - best)[first]
        lives = np.bincount(nodes, values) + price * node_fees < 0
        lives &= np.bincount(nodes, is_on & first) > 0
        is_on &= lives[nodes]
        total = bits[np.arange(len(forms)), forms][is_on].sum() + node_fees @ lives
        total += channel_fees @ (np.bincount(channels, is_on[first]) > 0)
        return np.where(is_on, forms, -1), int(total)

    low, high = np.log(1e-280 - best.sum()) + np.array(_PRICES)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if chosen(np.exp(middle))[1] <= most else (middle, high)
    return chosen(np.exp(high))
