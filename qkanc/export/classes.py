"""Classes in exported models: how an input's categories are coded, and how a label is chosen."""

from collections.abc import Sequence
from inspect import getsource

from qkanc.curves.expression import Expr, apply, clamp, lift
from qkanc.data.categories import NEAR, category_indices, folded, plain_form
from qkanc.data.numerals import EMPTY
from qkanc.data.selection import LARGEST
from qkanc.export.source_text import literal
from qkanc.losses import Loss
from qkanc.network.network import Input, Target

READER_IMPORTS = "import math\nimport re\nfrom unicodedata import normalize"
_NUMBERS = '''\
def numbers_of(name, cells, categories=None):
    """A column as numbers, NaN where it is empty. Text among `categories` is given by its index.

    The index of any other text is beyond them all.
    """
    if categories:
        texts = [text_of(cell) for cell in cells]
        distinct = list(set(texts))
        indices = dict(zip(distinct, category_indices(distinct, categories)))
        others = {-1: math.nan, -2: len(categories) + 1}
        return [others.get(indices[text], indices[text]) for text in texts]
    numbers = [number_of(name, cell) for cell in cells]
    if any(abs(number) > LARGEST for number in numbers):
        raise ValueError(f"{name!r} holds a number that is infinite, or beyond {LARGEST}")
    return numbers


def text_of(cell):
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0") if cell == cell else ""
    return "" if cell is None else str(cell)


def number_of(name, cell):
    try:
        if type(cell).__name__ not in ("datetime64", "timedelta64"):  # float() gives their ticks
            return float(cell)
    except (TypeError, ValueError):
        pass
    if text_of(cell).strip() in EMPTY:
        return math.nan
    raise ValueError(
        f"{name!r} holds {cell!r}, which is no plain number. "
        "Give a time in days, and a date in days since 30 December 1899"
    )
'''


def cell_readers() -> str:
    """For generated Python: the definitions that read cells as `predict` does."""
    constants = f"{literal(sorted(EMPTY), 'EMPTY = ')}\nLARGEST = {LARGEST!r}\nNEAR = {NEAR!r}"
    parts = [
        constants,
        _NUMBERS,
        getsource(category_indices),
        getsource(plain_form),
        getsource(folded),
    ]
    return "\n\n\n".join(part.strip("\n") for part in parts)


def values(nodes: Sequence[Expr], loss: Loss, exposure: Expr | None) -> list[Expr]:
    """The predicted numbers."""
    return [each * (exposure or 1) for each in loss.link(nodes)]


def holds_text(column: Input) -> bool:
    return bool(column.categories) and isinstance(column.categories[0], str)


def labels_of(target: Target) -> list[str | float] | None:
    """The classes as `predict` gives them."""
    if target.is_boolean:
        return [label == "True" for label in target.labels]
    return list(target.labels) or None


def class_codes(column: Input) -> list[float]:
    """The number that stands for each category: the category itself, or for text its index."""
    return [
        float(index if isinstance(category, str) else category)
        for index, category in enumerate(column.categories)
    ]


def choice(nodes: Sequence[Expr], cut: float) -> Expr:
    """The label's index, from the output nodes. `cut` is the recipe's."""
    if len(nodes) == 1:
        return apply("if_less", cut, nodes[0], 1, 0)
    return _largest(nodes)[0]


def chances(nodes: Sequence[Expr], loss: Loss) -> list[Expr]:
    """Each label's probability, as `predict_proba` gives it."""
    scores = loss.link(nodes)
    if len(scores) == 1:
        positive = scores[0] if loss.gives_probabilities else clamp(scores[0], 0, 1)
        return [1 - positive, positive]
    if loss.gives_probabilities:
        return scores
    # If no score is above 0, the largest gets probability 1.
    best, most = _largest(scores)
    gaps = (best - index for index in range(len(scores)))
    alone = (apply("if_less", gap * gap, 0.5, 1, 0) for gap in gaps)
    shares = [
        apply("if_less", 0, most, apply("maximum", score, 0), otherwise)
        for score, otherwise in zip(scores, alone, strict=True)
    ]
    total = sum(shares, lift(0))
    return [share / total for share in shares]


def _largest(nodes: Sequence[Expr]) -> tuple[Expr, Expr]:
    """The index and value of the largest node; the first, if there is a tie."""
    best, most = lift(0), nodes[0]
    for index, node in enumerate(nodes[1:], 1):
        best, most = apply("if_less", most, node, index, best), apply("maximum", most, node)
    return best, most
