"""Find the command, run it, and turn what goes wrong into a message and an exit status."""

import argparse
import atexit
import codecs
import gc
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from qkanc.base import progress
from qkanc.base.errors import Diagnostic, Place, QkancError, QkancWarning, UnfinishedRunWarning
from qkanc.base.threads import using_threads
from qkanc.cli import commands, interrupts
from qkanc.report.progress_bars import Bars
from qkanc.report.text import STAND_IN_HANDLER, silence, stand_ins, tell

_INTERRUPTED = 130


def parser_for(words: Sequence[str]) -> argparse.ArgumentParser:
    """The argument parser. If `words` name a command, only that command is imported."""
    parser = argparse.ArgumentParser(
        prog="qkanc",
        description="Compile Kolmogorov-Arnold networks to BQMs, and train them.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [word for word in words[:1] if word in names] or names:
        module = import_module(f"{commands.__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        own = choices.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(own)
        own.set_defaults(run=module.run)
    return parser


def _set_up_process() -> None:
    interrupts.deliver_safely()
    # Imports and numba make many objects and little garbage. Searching it, at the usual rate and
    # again at the exit, takes a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Our own threads do the parallel work; BLAS's would only spin, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # No command uses scikit-learn, but dwave-system imports it if it can, which takes a second.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    # On Windows, redirected output is in a code page such as cp1252, which lacks many of our signs.
    codecs.register_error(STAND_IN_HANDLER, stand_ins)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors=STAND_IN_HANDLER)


@contextmanager
def _warnings_told() -> Iterator[None]:
    """Print the API's warnings as the command's own, each time and as they happen."""
    usual = warnings.showwarning

    def show(message: Warning | str, *details: Any, **options: Any) -> None:
        if isinstance(message, QkancWarning):
            tell(message.severity, str(message))
        else:
            usual(message, *details, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("always", QkancWarning)
        warnings.simplefilter("ignore", UnfinishedRunWarning)  # the report mentions it
        warnings.showwarning = show
        yield


def _run(words: Sequence[str]) -> int:
    parser = parser_for(words)
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print("qkanc", version("qkanc"))
        return 0
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return 2
    threads = getattr(arguments, "threads", None)
    with progress.shown_on(Bars()), using_threads(threads), _warnings_told():
        return int(arguments.run(arguments))


def main(words: Sequence[str] | None = None) -> int:
    if words is None:
        _set_up_process()
    try:
        status = _run(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
        return status
    except QkancError as error:
        for diagnostic in error.diagnostics:
            tell("error", diagnostic)
        return error.exit_status
    except KeyboardInterrupt:
        tell("note", "interrupted")
        return _INTERRUPTED
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        silence(sys.stdout)
        return 0
    except MemoryError:
        tell("error", Diagnostic("out of memory", hint="use a smaller model, or fewer rows"))
        return 1
    except OSError as error:
        place = Place(os.fsdecode(error.filename)) if error.filename else None
        tell("error", Diagnostic(error.strerror or str(error), place))
        return 1
