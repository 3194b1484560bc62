"""Collecting diagnostics, so that one check shows every error in a file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from qkanc.base.errors import Diagnostic, InputError, Place, raise_all
from qkanc.language import limits

T = TypeVar("T")
R = TypeVar("R")


class Reported(Exception):
    """This part of the file cannot be checked further. The reason is already on record."""


class Problems:
    """The errors found so far."""

    def __init__(self) -> None:
        self._errors: dict[tuple[str, Place | None], Diagnostic] = {}
        self._met = 0

    def add(self, message: str, place: Place | None, hint: str = "") -> None:
        self.extend([Diagnostic(message, place, hint)])

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self._met += 1
            if len(self._errors) >= limits.ERRORS or self._met > limits.REPEATS:
                file = diagnostic.place and Place(diagnostic.place.file)
                raise_all(
                    [*self.ordered(), Diagnostic("there may be more errors after these", file)]
                )
            self._errors.setdefault((diagnostic.message, diagnostic.place), diagnostic)

    def fail(self, message: str, place: Place | None, hint: str = "") -> NoReturn:
        """Record an error, and give up on the part being checked."""
        self.add(message, place, hint)
        raise Reported

    def stop(self, message: str, place: Place | None, hint: str = "") -> NoReturn:
        """Record an error, and give up on the whole file."""
        self.add(message, place, hint)
        first, *others = self.ordered()
        raise InputError(first.message, first.place, first.hint, others)

    def ordered(self) -> list[Diagnostic]:
        """The errors, file by file and from top to bottom."""
        files: dict[str, int] = {}

        def position(diagnostic: Diagnostic) -> tuple[int, int, int]:
            place = diagnostic.place or Place("")
            return files.setdefault(place.file, len(files)), place.line, place.column

        return sorted(self._errors.values(), key=position)

    @contextmanager
    def raised(self) -> Iterator[None]:
        """A context that ends by raising one InputError, if any error was recorded."""
        try:
            yield
        except Reported:
            raise_all(self.ordered())
            raise
        raise_all(self.ordered())


def attempt(check: Callable[..., R], *arguments: object) -> R | None:
    """The result of a check, or None if it failed."""
    try:
        return check(*arguments)
    except Reported:
        return None


def each(check: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Check every item, even after one has failed, and only then give up."""
    results, failed = [], False
    for item in items:
        try:
            results.append(check(item))
        except Reported:
            failed = True
    if failed:
        raise Reported
    return results


def quoted(text: str) -> str:
    """A piece of the source as a message shows it."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:60])
    return f"`{shown}{'…' if len(text) > 60 else ''}`"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
