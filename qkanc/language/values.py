"""What expressions evaluate to, before the type that is expected of them is known."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from qkanc.base.builtin import Builtin
from qkanc.base.errors import Place
from qkanc.language.problems import counted, quoted

if TYPE_CHECKING:
    from qkanc.language.modules import Module

NUMBERS = (int, float, complex)


class Value(NamedTuple):
    """An evaluated expression: a number, a str, a list of Values, a Sample, or a class below.

    `names` are the bare names that it was reached through. One of them may be meant as a word:
    `gates = [x]` is the gate even where `x` is also a `param`.
    """

    data: Any
    place: Place
    names: tuple[str, ...] = ()


class Given(NamedTuple):
    """An argument or a setting. `place` is that of its name."""

    name: str | None
    place: Place
    value: Value | None  # None if it could not be evaluated


@dataclass(slots=True)
class Word:
    """A name that no `param` or `def` gives a value. With `arguments`, it was called."""

    text: str
    module: "Module"
    place: Place
    arguments: list[Given] | None = None


@dataclass(slots=True)
class Sum:
    """Weighted words, as in `mse(train) + 0.1 * ridge`. A weight of None is `auto`."""

    terms: list[tuple[float | None, Value]]


@dataclass(slots=True, eq=False)
class Varying:
    """Something with a value in each row of a sample: a distribution, or a function of others."""

    operation: Any
    operands: "tuple[float | Varying, ...]"
    place: Place
    is_text: bool = False


def is_word(value: Value, text: str) -> bool:
    data = value.data
    return isinstance(data, Word) and data.text == text and data.arguments is None


def describe(value: Value) -> str:
    """A value as a message names it."""
    data = value.data
    if isinstance(data, NUMBERS):
        return f"{data:,}" if isinstance(data, int) else f"{data:.12g}"
    if isinstance(data, str):
        return f"the text {quoted(data)}"
    if isinstance(data, list):
        return f"a list of {counted(len(data), 'value')}"
    if isinstance(data, Word):
        return quoted(data.text)
    if isinstance(data, Sum):
        return "a sum" if len(data.terms) > 1 else f"a multiple of {describe(data.terms[0][1])}"
    if isinstance(data, Varying):
        return "a column of text" if data.is_text else "a value that differs from row to row"
    return quoted(data.name) if isinstance(data, Builtin) else "a `sample`"
