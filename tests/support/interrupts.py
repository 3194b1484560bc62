"""Ctrl-C, at a chosen moment."""


def interrupt(monkeypatch, target, after):
    """Make a function raise KeyboardInterrupt once, on a later call."""
    owner, name = target
    original, calls = getattr(owner, name), iter(range(10**9))

    def interrupted(*arguments, **keywords):
        if next(calls) == after:
            raise KeyboardInterrupt
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, interrupted)
