"""Loops that are written in Python, translated by numba once, and from then on loaded as kernels.

Importing numba takes longer than training a small model does, so a warm run goes without it.
"""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any, ParamSpec

import llvmlite.binding as llvm
import numpy as np
from numpy.ctypeslib import ndpointer

from qkanc.kernels.jit import load_function

Arguments = ParamSpec("Arguments")

# Within a loop these are bare pointers: they have one index, no length, and no negative indices.
Reals = Annotated[np.ndarray, "float64"]
Integers = Annotated[np.ndarray, "int64"]

_TYPES: dict[object, tuple[str, Any]] = {
    int: ("int64", ctypes.c_int64),
    float: ("float64", ctypes.c_double),
    Reals: ("CPointer(float64)", ndpointer(np.float64, flags="C")),
    Integers: ("CPointer(int64)", ndpointer(np.int64, flags="C")),
}


def fixed_loop(
    function: Callable[Arguments, None], may_reorder: bool = False
) -> Callable[Arguments, None]:
    """Decorator: compile a function with numba on first use, and cache its machine code.

    Its arguments are annotated with the types above. It may call plain functions of its own file,
    and may not allocate or raise.
    """
    kinds = [_TYPES[each.annotation] for each in inspect.signature(function).parameters.values()]
    in_numba, in_ctypes = zip(*kinds, strict=True)

    def helpers() -> list[Any]:
        """The functions of its own file that the loop calls, directly or not."""
        found: list[Any] = [function]
        space = function.__globals__
        for caller in found:
            named = (space.get(name) for name in caller.__code__.co_names)
            own = (each for each in named if getattr(each, "__globals__", None) is space)
            found += [each for each in own if each not in found]
        return found[1:]

    def translated() -> str:
        import numba

        signature = f"void({', '.join(in_numba)})"
        liberties = {"reassoc", "contract"} if may_reorder else False
        options = {"error_model": "numpy", "fastmath": liberties}
        for each in helpers():
            numba.extending.register_jitable(**options, no_cfunc_wrapper=True, forceinline=True)(
                each
            )
        entry = numba.cfunc(signature, **options)(function)
        module = llvm.parse_assembly(entry.inspect_llvm())
        module.get_function(entry.native_name).name = function.__name__
        return str(module)

    @cache
    def loaded() -> Callable[..., None]:
        # The file may have been replaced since it was imported, so the key has the bytecode too.
        source = inspect.getsource(inspect.getmodule(function) or function)
        codes = [each.__code__ for each in (function, *helpers())]
        bytecode = [part for own in codes for part in (own.co_code, own.co_consts, own.co_names)]
        origin = repr((source, *bytecode, in_numba))
        start = load_function(function.__name__, origin, translated)
        return ctypes.CFUNCTYPE(None, *in_ctypes)(start)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        loaded()(*arguments, **keywords)

    return call


def reordered_loop(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """A `fixed_loop` whose sums are vectorised, so that their last bits depend on the CPU."""
    return fixed_loop(function, may_reorder=True)
