"""Progress on standard error, for work that turns out to take a while."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock, Timer
from typing import Any

from qkanc.base.progress import Advance
from qkanc.report.text import write

_PATIENCE_SECONDS = 0.8


class Bars:
    """Progress bars, which show and import nothing until a task has run for most of a second."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._progress: Any = None
        self._said: set[str] = set()

    @contextmanager
    def __call__(self, description: str, total: float | None) -> Iterator[Advance]:
        done, bar, running = 0.0, None, True

        def appear() -> None:
            nonlocal bar
            with self._lock:
                if running:
                    bar = self._add(description, total, done)

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            if bar is not None:
                self._progress.update(bar, completed=done)

        timer = Timer(_PATIENCE_SECONDS, appear)
        timer.daemon = True
        timer.start()
        try:
            yield advance
        finally:
            timer.cancel()
            with self._lock:
                running = False
                if bar is not None:
                    self._progress.remove_task(bar)
                    if not self._progress.tasks:
                        self._progress.stop()

    def _add(self, description: str, total: float | None, done: float) -> Any:
        if not sys.stderr.isatty():
            if description not in self._said:
                self._said.add(description)
                write(sys.stderr, f"{description}…\n")
            return None
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        self._progress = self._progress or Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._progress.start()
        return self._progress.add_task(description, total=total, completed=done)
