"""Compile Kolmogorov-Arnold networks to binary quadratic models, and train them."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "compile": "qkanc.api.compiling",
    "Problem": "qkanc.api.models",
    "load": "qkanc.api.models",
    "Model": "qkanc.api.models",
    "update": "qkanc.api.retraining",
    "merge": "qkanc.api.retraining",
    "search": "qkanc.api.searching",
    "train_guide": "qkanc.api.guides",
    "load_guide": "qkanc.api.guides",
    "find_formula": "qkanc.api.formulas",
    "DriftWarning": "qkanc.base.errors",
    "InputError": "qkanc.base.errors",
    "Interrupted": "qkanc.base.errors",
    "QkancError": "qkanc.base.errors",
    "QkancWarning": "qkanc.base.errors",
    "RefitWarning": "qkanc.base.errors",
    "RowsWarning": "qkanc.base.errors",
}

__all__ = [
    "DriftWarning",
    "InputError",
    "Interrupted",
    "Model",
    "Problem",
    "QkancError",
    "QkancWarning",
    "RefitWarning",
    "RowsWarning",
    "compile",
    "find_formula",
    "load",
    "load_guide",
    "merge",
    "search",
    "train_guide",
    "update",
]

if TYPE_CHECKING:
    from qkanc.api.compiling import compile
    from qkanc.api.formulas import find_formula
    from qkanc.api.guides import load_guide, train_guide
    from qkanc.api.models import Model, Problem, load
    from qkanc.api.retraining import merge, update
    from qkanc.api.searching import search
    from qkanc.base.errors import (
        DriftWarning,
        InputError,
        Interrupted,
        QkancError,
        QkancWarning,
        RefitWarning,
        RowsWarning,
    )
else:  # hidden from type checkers, which would take it to allow any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'qkanc' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_HOMES[name]), name)
        return value


def __dir__() -> list[str]:
    return __all__
