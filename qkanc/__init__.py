"""Compile Kolmogorov-Arnold networks to binary quadratic models, and train them."""

from importlib import import_module
from typing import Any

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "compile": "qkanc.api.problem",
    "Problem": "qkanc.api.problem",
    "load": "qkanc.api.model",
    "Model": "qkanc.api.model",
    "update": "qkanc.api.retraining",
    "merge": "qkanc.api.retraining",
    "RowsWarning": "qkanc.api.retraining",
    "InputError": "qkanc.base.errors",
    "QkancError": "qkanc.base.errors",
}

__all__ = sorted([*_HOMES, "search"])


def __getattr__(name: str) -> Any:
    if name == "search":
        return import_module("qkanc.search")
    if name not in _HOMES:
        raise AttributeError(f"module 'qkanc' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
