"""Python values as language text, and back."""

import json
import math
import os
from dataclasses import dataclass
from numbers import Complex, Integral, Real

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Located
from qkanc.language import limits
from qkanc.language.signatures import Type, slots
from qkanc.language.spec import ModelSpec


@dataclass(frozen=True)
class Expression:
    """A value given as language text, as in `--set curve=bezier(4)`."""

    text: str


def column_notation(name: str) -> str:
    """A column's name, in quotes unless it is a plain word."""
    is_plain = name.isascii() and name.isidentifier() and name != "sample"
    return name if is_plain else json.dumps(name, ensure_ascii=not name.isprintable())


def notation(value: object, kind: Type | None = None, depth: int = 0) -> str:
    """A Python value as language text. A string is unquoted if it is one of `kind`'s words."""
    if depth > limits.BRACKETS:
        raise InputError(f"lists are nested deeper than the limit of {limits.BRACKETS}")
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, Located):
        return notation(value.value, kind, depth)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return {None: "auto", True: "true", False: "false"}[value]
    if isinstance(value, Integral) and abs(int(value)) < 1e308:
        return str(int(value))
    if isinstance(value, Real) and not isinstance(value, Integral) and math.isfinite(value):
        return repr(float(value))
    if isinstance(value, Complex) and not isinstance(value, Real):
        return f"({notation(value.real)} + {notation(value.imag)}j)"
    if isinstance(value, str | os.PathLike):
        is_word = kind is not None and any(value in leaf.words for leaf in kind.leaves())
        return str(value) if is_word else json.dumps(os.fspath(value), ensure_ascii=False)
    if isinstance(value, list | tuple):
        return f"[{', '.join(notation(item, kind, depth + 1) for item in value)}]"
    if isinstance(value, ModelSpec) and value.name:
        return value.name
    if isinstance(value, Builtin):
        arguments = [
            f"{slot.name} = {notation(given, slot.type, depth + 1)}"
            for slot in slots(type(value)).values()
            if (given := getattr(value, slot.name)) != slot.default
        ]
        return f"{value.name}({', '.join(arguments)})" if arguments else value.name
    what = "this number" if isinstance(value, Real) else f"a {type(value).__name__}"
    raise InputError(
        f"{what} cannot be the value of a `param`",
        hint="give a finite number, text, a list, or None for `auto`",
    )
