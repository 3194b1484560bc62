"""Stand-ins for the built-ins of later stages, so that the language is tested on its own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from qkanc.base.builtin import Builtin, option
from qkanc.base.errors import InputError, Located, Place
from qkanc.language import check_text
from qkanc.language.spec import ModelSpec

ROOT = Path(__file__).parents[2]
MODEL = "model { outputs y; layer * -> 1 }\n"


@dataclass(frozen=True)
class Neal(Builtin):
    name, family = "neal", "solver"
    reads: int = option(10, doc="how many samples", low=1)


@dataclass(frozen=True)
class Stepwise(Builtin):
    name, family = "stepwise", "strategy"
    start: Literal["random", "relaxed"] = option("relaxed", doc="where to begin")


@dataclass(frozen=True)
class State(Builtin):
    name, family = "state", "target"
    amplitudes: tuple[complex, ...] | Path = option(doc="a list, or a file")


@dataclass(frozen=True)
class Flip(Builtin):
    name, family = "flip", "noise"
    probability: float = option(doc="its strength", low=0, high=1)


@dataclass(frozen=True)
class Mlp(Builtin):
    name, family = "mlp", "network"
    widths: tuple[int, ...] = option(doc="the widths", low=1, variadic=True)
    bias: bool = option(True, doc="whether it has one")


@dataclass(frozen=True)
class Search(Builtin):
    name, family = "search", "block"
    target: Located[State] = option(doc="the state to prepare")
    gates: tuple[Literal["cx", "x", "h"], ...] = option((), doc="the gates")
    coupling: tuple[tuple[int, int], ...] | None = option(None, doc="the pairs", low=0)
    noise: tuple[Flip, ...] = option((), doc="channels", summed=True)
    network: ModelSpec | Mlp | None = option(None, doc="the Q-network")


BUILTINS = (Neal, Stepwise, State, Flip, Mlp, Search)


def check(text, **options):
    return check_text(text, builtins=BUILTINS, **options)


def errors(text, **options):
    with pytest.raises(InputError) as caught:
        check(text, **options)
    return caught.value.diagnostics


def without_places(node):
    """A syntax tree as nested lists, so that two layouts of one program compare equal."""
    if isinstance(node, tuple):
        return [type(node), *(without_places(n) for n in node if not isinstance(n, Place))]
    return node
