"""Optional libraries."""

from importlib import import_module
from types import ModuleType

from qkanc.base.errors import QkancError


class MissingExtraError(QkancError, ImportError):
    """A feature needs a library that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, which is not installed",
            hint=f'in the qkanc checkout, run: pip install ".[{extra}]"',
        ) from error
