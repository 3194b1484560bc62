"""Figures and names as the experiments' tables and pictures write them."""

from collections.abc import Mapping, Sequence
from typing import Any

from qkanc.solvers.contract import Solver

HELPED = " after the classical fit"  # ends the name of a sampler that began at the rounded fit


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Rows as columns, with None where a row has no such cell."""
    return {key: [row.get(key) for row in rows] for key in {k: 0 for row in rows for k in row}}


def duration(seconds: float) -> str:
    if seconds < 0.9995e-4:
        return f"{seconds * 1e6:.3g} µs"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"


def labelled(solver: Solver) -> str:
    """A solver's name, marked if it is a simulation."""
    return f"{solver}{' (simulated)' * solver.is_simulation}"


def literal(text: str) -> str:
    """Escape dollar signs, which Matplotlib would read as mathematics."""
    return text.replace("$", r"\$")
