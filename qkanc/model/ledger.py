"""A model's statistics with their history, in the form that updates and merges work on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.threads import serial_blas
from qkanc.model.batches import FINGERPRINT, Batch, Batches
from qkanc.model.fitted import Fitted
from qkanc.model.recipe import Recipe
from qkanc.network.network import Network
from qkanc.network.rows import Tally
from qkanc.statistics.sums import Statistics, side_of
from qkanc.statistics.totals import Totals

# The rounding error allowed, as a share of the total weight and of the targets' variance.
TOLERANCE = 4e-10
# The centres move to the targets' mean once it is this many standard deviations away.
_FURTHEST_CENTRE = 4


@dataclass(frozen=True, eq=False)
class Account(Statistics):
    """Statistics with the exact totals and the batches behind them. A holdout has no batches."""

    totals: Totals
    batches: Batches | None

    @staticmethod
    def of(totals: Totals, batches: Batches | None) -> "Account":
        return Account(totals.matrix(), totals.tally, totals.fingerprint, totals, batches)

    @property
    def effective_rows(self) -> float:
        return self.totals.effective_rows


def require_retrainable(fitted: Fitted, place: Place | None = None) -> None:
    if "train" not in fitted.counted:
        message = "this model cannot be retrained: it was saved with nothing of its rows"
        raise InputError(
            message, place, "train it again, or update the model that it was exported from"
        )


def batches_met(fitted: Fitted) -> tuple[frozenset[int], frozenset[int]]:
    """The fingerprints of the training batches that a model holds, and of those that it let go."""
    if "train" not in fitted.counted:
        return frozenset(), frozenset()
    batches = Ledger.of(fitted).batches["train"]
    held, removed = (frozenset(e[FINGERPRINT].tolist()) for e in (batches.marks, batches.removed))
    return held, removed | fitted.forgotten


def sets_fed_by(name: str, recipe: Recipe) -> list[str]:
    """The sets that receive rows given for `name`: itself, and for `train` the holdouts too."""
    return [name, *(each.set for each in recipe.holdouts if name == "train")]


def goes_by_position(name: str, recipe: Recipe) -> bool:
    return name == "train" and any(each.pick != "random" for each in recipe.holdouts)


class Ledger:
    """A working copy of a model's totals, and of the batches of each set that is no holdout.

    Unless it `is_exact`, the totals are of the targets alone.
    """

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        statistics: Mapping[str, Statistics],
        is_exact: bool = True,
    ) -> None:
        self.network, self.recipe, self.is_exact = network, recipe, is_exact
        self.totals = {
            name: each.totals
            if isinstance(each, Account)
            else Totals.of(each, network.target.centres)
            for name, each in statistics.items()
        }
        self.batches: dict[str, Batches] = {}
        held_out = sets_fed_by("train", recipe)[1:]
        for name, each in statistics.items():
            if isinstance(each, Account) and each.batches is not None:
                self.batches[name] = each.batches
            elif name not in held_out:  # each file that the first training read is a batch
                sets = {fed: self.totals[fed] for fed in sets_fed_by(name, recipe)}
                first = Batch(sets, 0 if goes_by_position(name, recipe) else None)
                none = Batches.none(network.target.width)
                whole = none.with_added(first) if first.tally.rows else none
                summed = [statistics[fed] for fed in sets]
                self.batches[name] = whole.by_file(summed, first.first_row is not None)

    @staticmethod
    def of(fitted: Fitted) -> "Ledger":
        return Ledger(fitted.network, fitted.recipe, fitted.counted, not fitted.memory)

    @property
    def centres(self) -> np.ndarray:
        return self.totals["train"].centres

    def clear(self, name: str) -> None:
        nothing = Statistics(np.zeros((side_of(self.network, self.is_exact),) * 2), Tally(), 0)
        for fed in sets_fed_by(name, self.recipe):
            self.totals[fed] = Totals.of(nothing, self.centres)
        self.batches[name] = Batches.none(self.network.target.width)

    def decay(self, factor: float) -> None:
        if not factor:
            self.clear("train")
        elif factor != 1:
            for fed in sets_fed_by("train", self.recipe):
                self.totals[fed] = self.totals[fed].decayed(factor)
            self.batches["train"] = self.batches["train"].decayed(factor)

    def recentre(self) -> None:
        """Move distant centres to the targets' means, or rounding would lose the variance."""
        if self.network.target.labels:
            return
        train = self.totals["train"]
        for _ in range(24):  # each pass gains one float's worth of digits
            offsets, variances = train.target_moments()
            is_far = offsets**2 > _FURTHEST_CENTRE**2 * variances
            centres = np.where(is_far, train.centres + offsets, train.centres)
            if (centres == train.centres).all():
                break
            train = self.totals["train"].about(centres)
        self.totals = {name: each.about(train.centres) for name, each in self.totals.items()}

    def could_be_of_rows(self, name: str) -> bool:
        """Whether real rows could give a set's totals: no count or sum of squares is negative."""
        totals = self.totals[name]
        counts = vars(replace(totals.tally, skipped=0)).values()
        if min(counts) < 0 or max(counts) > totals.tally.rows:
            return False
        if not totals.tally.rows:
            return not totals.fingerprint
        if not totals.doubt.mass:
            return True
        matrix, outputs = totals.matrix(), len(totals.centres)
        slack = np.full(len(matrix), totals.doubt.mass + 1e-12 * abs(totals.weight))
        slack[-outputs:] = totals.doubt.about(totals.centres) + 1e-12 * matrix.diagonal()[-outputs:]
        try:
            with serial_blas:
                np.linalg.cholesky(matrix + np.diag(len(matrix) * slack + 1e-300))
        except np.linalg.LinAlgError:
            return False
        return True

    def is_exact_enough(self) -> bool:
        """Whether the rounding error is too small to show in a BQM. Call `recentre` first."""
        is_class = bool(self.network.target.labels)
        least = np.maximum(self.totals["train"].target_moments()[1], float(is_class))
        for totals in self.totals.values():
            offsets, variances = totals.target_moments()
            room = TOLERANCE * max(totals.weight, 0) * np.maximum(variances + offsets**2, least)
            if totals.doubt.mass > TOLERANCE * max(totals.weight, 0):
                return False
            if (totals.doubt.about(totals.centres) > room).any():
                return False
        return True

    def accounts(self) -> tuple[Network, dict[str, Statistics]]:
        """The network with the present centres, and the statistics about them."""
        target = replace(self.network.target, centres=tuple(self.centres.tolist()))
        return replace(self.network, target=target), {
            name: Account.of(totals, self.batches.get(name)) for name, totals in self.totals.items()
        }
