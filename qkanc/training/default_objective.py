"""What a model file with no `minimize` leaves to the training rows: the loss and its link."""

from collections.abc import Iterable
from dataclasses import replace
from math import log

from qkanc.base.errors import InputError
from qkanc.data import Selection, Source, Survey
from qkanc.data.table import Spread
from qkanc.language.spec import ModelSpec
from qkanc.losses import Loss
from qkanc.losses.logarithmic import Logmse
from qkanc.losses.logistic import Logloss
from qkanc.losses.squared import Mse
from qkanc.network.network import Network
from qkanc.training.logarithms import suits_logarithm
from qkanc.training.screening import numbers


def default_loss(
    model: ModelSpec,
    network: Network,
    survey: Survey,
    training: Selection,
    others: Iterable[Source],
    is_plain: bool,
    spread: Spread | None,
) -> Loss:
    """The loss for these rows. If it `is_plain`, it is a sum of squares of the target itself."""
    if network.target.labels:
        return Mse() if is_plain else Logloss()
    names = network.target.names
    summaries = [numbers(survey, name) for name in names]
    # A declared curve or range is meant for the target itself.
    is_declared = model.has_ranges or any(each.curve for each in model.options)
    if (
        len(names) == 1
        and not (is_plain or is_declared)
        and suits_logarithm(network, training, summaries[0])
    ):
        # The other sets are summed too, so their targets also need logarithms.
        surveys = (each.select(network.target_kinds, names).survey((), spread) for each in others)
        if all(not each.rows or numbers(each, names[0]).low > 0 for each in surveys):
            return Logmse()
    return Mse(nonnegative=tuple(at for at, each in enumerate(summaries, 1) if each.low >= 0))


def with_logarithms(network: Network, survey: Survey) -> Network:
    """The network, with nodes that stand for its targets' logarithms."""
    target = network.target
    for name in target.names:
        if (low := numbers(survey, name).low) <= 0:
            hint = "minimize `mse` instead"
            raise InputError(f"`{name}` goes down to {low:g}, which has no logarithm", hint=hint)
    centres = tuple(map(log, target.centres))
    return replace(network, target=replace(target, centres=centres, is_logged=True))
