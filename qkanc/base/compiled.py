"""Fixed loops, compiled by numba when they are first needed."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from qkanc.base import progress

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`numba.njit` with a disk cache, for a function that calls no other compiled function."""
    ready: list[Any] = []

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not ready:
            with progress.task("Compiling a solver"):
                ready.append(_dispatcher(function, arguments))
        return ready[0](*arguments, **keywords)

    return call


def _dispatcher(function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
    import numba

    signature = tuple(map(numba.typeof, arguments))
    try:
        dispatcher = numba.njit(function, cache=True, nogil=True, error_model="numpy")
        dispatcher.compile(signature)
    except Exception:  # the cache is damaged or cannot be written; a true fault recurs below
        dispatcher = numba.njit(function, nogil=True, error_model="numpy")
        dispatcher.compile(signature)
    return dispatcher
