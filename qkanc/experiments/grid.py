"""From `--set degree=1..4 --set bits=3,5,8` to every combination of the values."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod

from qkanc.base.errors import InputError, Place

MOST_POINTS = 10_000

Point = dict[str, str]

_RANGE = re.compile(r"(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})")
_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)


def axes_of(assignments: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    """For each param its values, as language text. Giving a param again adds to them."""
    axes: dict[str, list[str]] = {}
    for name, text in assignments:
        place = Place(f"--set {name}")
        values = [value for item in _items(text) for value in _values(item, place)]
        axes[name] = list(dict.fromkeys([*axes.get(name, []), *values]))
    if (count := prod(map(len, axes.values()))) > MOST_POINTS:
        raise _too_many(count, None)
    return axes


def points_of(axes: dict[str, list[str]]) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _items(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items: list[list[str]] = [[]]
    depth = 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == "," and not depth:
            items.append([])
        else:
            items[-1].append(piece)
    return ["".join(item).strip() for item in items]


def _values(item: str, place: Place) -> list[str]:
    hint = "write values with commas between them, or whole numbers as 1..4"
    if not item:
        raise InputError("a value is missing", place, hint)
    if not (ends := _RANGE.fullmatch(item)):
        if re.fullmatch(r"[-+\d.e ]*\d\s*\.\.[-+\d.e ]*", item):
            raise InputError(f"`{item}` is not a range of whole numbers", place, hint)
        return [item]
    low, high = map(int, ends.groups())
    if high < low:
        raise InputError(f"the range {item} is empty", place, f"write {high}..{low}")
    if high - low >= MOST_POINTS:
        raise _too_many(high - low + 1, place)
    return list(map(str, range(low, high + 1)))


def _too_many(count: int, place: Place | None) -> InputError:
    message = f"this sweep has {count:,} points, and the limit is {MOST_POINTS:,}"
    return InputError(message, place, "give fewer values")


def pareto_front(pairs: Sequence[tuple[float, float] | None]) -> list[bool]:
    """For each (cost, error), whether it is on the Pareto front. None never is."""
    best: set[tuple[float, float]] = set()
    lowest = float("inf")
    for cost, error in sorted(filter(None, pairs)):
        if error < lowest:
            best.add((cost, error))
            lowest = error
    return [pair in best for pair in pairs]
