"""Search for quantum circuits. Calling this package is `qkanc.api.searching.search`."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    """Importing the package sets `qkanc.search` to it, so it must also serve as the function."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return import_module("qkanc.api.searching").search(*arguments, **options)


sys.modules[__name__].__class__ = _CallablePackage
