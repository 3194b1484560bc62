"""Errors and warnings, each with a place, a cause and a hint."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Place:
    """A stretch of one line of a file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 1
    text: str = ""

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])


@dataclass(frozen=True)
class Located(Generic[T_co]):
    """A value, and where the source gave it."""

    value: T_co
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning."""

    message: str
    place: Place | None = None
    hint: str = ""

    def __str__(self) -> str:
        place = self.place
        lines = [f"{place}: {self.message}" if place else self.message]
        if place and place.text and place.column:
            lines.append("    " + place.text.replace("\t", " "))
            lines.append("    " + " " * (place.column - 1) + "^" * max(place.length, 1))
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class QkancError(Exception):
    """The run failed, for a reason that can be explained."""

    exit_status = 1

    def __init__(
        self,
        message: str,
        place: Place | None = None,
        hint: str = "",
        others: Sequence[Diagnostic] = (),
    ) -> None:
        super().__init__(message, place, hint, tuple(others))
        self.diagnostics = (Diagnostic(message, place, hint), *others)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class InputError(QkancError, ValueError):
    """A file, a table or an argument is wrong."""

    exit_status = 2


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a training run. `model` is the best model found so far."""

    exit_status = 130

    def __init__(self, model: Any) -> None:
        super().__init__("the best model so far is this exception's `model`")
        self.model = model


class QkancWarning(UserWarning):
    """Something that the user should know of, but that does not stop the run."""

    severity = "warning"


class RowsWarning(QkancWarning):
    """Some rows were altered, skipped, or accepted without a check."""


class DriftWarning(QkancWarning):
    """A model's error on new batches has risen by more than chance explains."""


class RefitWarning(QkancWarning):
    """A model has outgrown what its first fit chose, so a fresh fit would probably pay."""


class Note(QkancWarning):
    """Something that was decided on the user's behalf."""

    severity = "note"


class UnfinishedRunWarning(RuntimeWarning):
    """A solver failed midway, and the model is the best that it had found."""


def raise_all(diagnostics: Sequence[Diagnostic]) -> None:
    """Raise one InputError that holds every diagnostic, if there are any."""
    if diagnostics:
        first, *others = diagnostics
        raise InputError(first.message, first.place, first.hint, others)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the choice nearest to a wrong word, or else lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), folded, n=1):
        return f"did you mean `{folded[close[0]]}`?"
    shown = [f"`{choice}`" for choice in list(folded.values())[:20]]
    more = ", …" if len(folded) > len(shown) else ""
    return f"choose from {', '.join(shown)}{more}" if shown else ""
