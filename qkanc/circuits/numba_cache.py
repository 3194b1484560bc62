"""numba, with its compiled code kept in qkanc's cache folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

from qkanc.base.files import cache_folder

# numba has no public way to survive a damaged cache. `numba.core.caching` and a dispatcher's
# `_cache` are its internals, so pyproject.toml has an upper bound on numba.


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so one that is damaged or cannot be written is no error."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """`numba.njit`, cached outside the package, where files would outlive an uninstall."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder() / "loops")
    try:
        with suppress(RuntimeError):  # there is no writable folder at all
            dispatcher._cache = _ForgivingCache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return dispatcher
