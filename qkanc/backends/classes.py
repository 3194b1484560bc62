"""Classes in exported models: how an input's levels are coded, and how a label is chosen."""

from collections.abc import Sequence

from qkanc.curves.expression import Expr, apply, clamp, lift
from qkanc.network.network import Input

# For generated Python.
LEVEL_INDEX = '''\
def level_index(levels, cell):
    """Where some text is among the levels, exactly or but for case and spacing; or else NaN."""
    if cell is None:
        return math.nan
    text = repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)
    if text in levels:
        return levels.index(text)
    words = text.casefold().split()
    alike = [index for index, level in enumerate(levels) if level.casefold().split() == words]
    return alike[0] if len(alike) == 1 else math.nan
'''


def holds_text(column: Input) -> bool:
    return bool(column.levels) and isinstance(column.levels[0], str)


def class_codes(column: Input) -> list[float]:
    """The number that stands for each level: a number for itself, and for text its index."""
    return [
        float(index if isinstance(level, str) else level)
        for index, level in enumerate(column.levels)
    ]


def choice(nodes: Sequence[Expr], logistic: bool) -> Expr:
    """The label's index, from the output nodes."""
    if len(nodes) == 1:
        return apply("if_less", 0 if logistic else 0.5, nodes[0], 1, 0)
    return _largest(nodes)[0]


def chances(nodes: Sequence[Expr], logistic: bool) -> list[Expr]:
    """Each label's probability, as `predict_proba` gives it."""
    if len(nodes) == 1:
        odds_against = apply("exp", apply("minimum", nodes[0] * -1, 700))
        positive = 1 / (odds_against + 1) if logistic else clamp(nodes[0], 0, 1)
        return [1 - positive, positive]
    best, most = _largest(nodes)
    if logistic:
        shares = [apply("exp", node - most) for node in nodes]
    else:
        # Where no node is above 0, the largest takes all.
        gaps = (best - index for index in range(len(nodes)))
        alone = (apply("if_less", gap * gap, 0.5, 1, 0) for gap in gaps)
        shares = [
            apply("if_less", 0, most, apply("maximum", node, 0), otherwise)
            for node, otherwise in zip(nodes, alone, strict=True)
        ]
    total = sum(shares, lift(0))
    return [share / total for share in shares]


def _largest(nodes: Sequence[Expr]) -> tuple[Expr, Expr]:
    """The index of the first of the largest, and its value."""
    best, most = lift(0), nodes[0]
    for index, node in enumerate(nodes[1:], 1):
        best, most = apply("if_less", most, node, index, best), apply("maximum", most, node)
    return best, most
