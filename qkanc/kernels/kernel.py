"""Kernels: functions that are written as LLVM IR for the model at hand."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, wraps
from hashlib import blake2b
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from llvmlite import ir

from qkanc.base.builtin import Builtin
from qkanc.kernels.emitter import Function
from qkanc.kernels.jit import load_function

Options = ParamSpec("Options")


def _digest_of(*patterns: str) -> str:
    """A hash of the matching source files, or "" if the package is not a folder of sources."""
    package = Path(__file__).parent.parent
    paths = sorted(path for pattern in patterns for path in package.glob(pattern))
    return blake2b(b"".join(path.read_bytes() for path in paths)).hexdigest() if paths else ""


# All the source that affects the IR. It is hashed at import, as an upgrade may replace it later.
_WRITERS = _digest_of(
    "kernels/*.py", "statistics/*.py", "curves/*.py", "losses/*.py", "network/scaling.py"
)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A compiled function. `run` takes integers and addresses, and releases the GIL.

    `source` returns its IR.
    """

    run: Callable[..., None]
    source: Callable[[], str]


def _builtins_in(options: object) -> Iterator[Builtin]:
    if isinstance(options, Builtin):
        yield options
    elif isinstance(options, tuple):
        for each in options:
            yield from _builtins_in(each)


def kernel(
    signature: str,
) -> Callable[[Callable[Concatenate[Function, Options], None]], Callable[Options, Kernel]]:
    """Decorator: turn a function that emits a body into a factory of kernels, cached by options.

    Emitting IR takes longer than loading its code, so the disk cache is keyed by qkanc's source and
    the options. If the emitter or a built-in is from outside qkanc, the key is the IR itself.
    """

    def decorate(write: Callable[..., None]) -> Any:
        name = write.__name__.strip("_")

        @wraps(write)
        @cache
        def make(*options: object) -> Kernel:
            def source() -> str:
                module = ir.Module(name)
                with Function(module, name, signature) as function:
                    write(function, *options)
                return str(module)

            authors = [write, *map(type, _builtins_in(options))]
            is_known = _WRITERS and all(each.__module__.startswith("qkanc.") for each in authors)
            origin = f"{_WRITERS}{write.__module__}.{name}{options}" if is_known else source()
            prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(signature))
            return Kernel(prototype(load_function(name, origin, source)), source)

        return make

    return decorate
