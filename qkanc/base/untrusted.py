"""Checks on plain data that was read from a file."""

import sys
import zipfile
import zlib
from typing import Any

# What reading a damaged archive, and checking its contents, can raise.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def expect(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def is_count(value: Any, above: int = 2**62) -> bool:
    return type(value) is int and 0 <= value < above
