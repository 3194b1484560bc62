"""Raise Ctrl-C where it cannot be lost.

Python drops one that lands in a finaliser. A library that is being imported may drop it too, turn
it into an ImportError, or crash. So it is raised once the finaliser or the import has returned.
"""

import signal
import sys
from traceback import walk_stack
from types import FrameType


def deliver_safely() -> None:
    """Take over Ctrl-C, unless the process was started to ignore it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _pressed)
    sys.unraisablehook = _dropped


def _pressed(_: int, frame: FrameType | None) -> None:
    is_second_press = sys.gettrace() is _waiting  # which ends an import that hangs
    if frame and not is_second_press and (importer := _importer(frame)):
        _raise_on_return_to(importer)
    else:
        sys.settrace(None)
        raise KeyboardInterrupt


def _dropped(lost: "sys.UnraisableHookArgs") -> None:
    if not issubclass(lost.exc_type, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
    elif frame := sys._getframe().f_back:
        _raise_on_return_to(_importer(frame) or frame)


def _importer(frame: FrameType) -> FrameType | None:
    """The frame that waits for the outermost import under way, if there is one."""
    inside = [f for f, _ in walk_stack(frame) if f.f_code.co_name == "_find_and_load"]
    return inside[-1].f_back if inside else None


def _raise_on_return_to(frame: FrameType) -> None:
    frame.f_trace, frame.f_trace_opcodes = _raise, True
    sys.settrace(_waiting)


def _waiting(*_: object) -> None:
    """Traces nothing, but Python calls a frame's own tracer only while a global one is set."""


def _raise(*_: object) -> None:
    raise KeyboardInterrupt  # which also ends the tracing
