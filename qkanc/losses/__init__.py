"""The losses that `minimize` can name. To add one, write its file and list it in `LOSSES`."""

from importlib import import_module

from qkanc.losses.loss import ElementwiseLoss, Loss, RowOutputs

# Each is a file of this package, and the class in it.
_LISTED = (
    "squared.Mse",
    "logistic.Logloss",
    "logarithmic.Logmse",
    "deviance.Poisson",
    "deviance.Gamma",
    "robust.Huber",
    "robust.Quantile",
)

LOSSES: tuple[type[Loss], ...] = tuple(
    getattr(import_module(f"{__name__}.{file}"), name)
    for file, name in (each.split(".") for each in _LISTED)
)

__all__ = ["LOSSES", "ElementwiseLoss", "Loss", "RowOutputs"]
