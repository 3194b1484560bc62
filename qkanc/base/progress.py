"""Progress reports from long loops. The caller chooses how, or whether, they are shown."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """A context for one piece of work. It yields a function to call with each amount done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda amount: None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send the tasks started in this context to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
