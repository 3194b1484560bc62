"""Class inputs in ONNX: from cells to their categories' indices, as the scalings take them."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from qkanc.data.categories import NEAR, category_indices, plain_form
from qkanc.data.numerals import EMPTY
from qkanc.export.onnx_graph import Graph
from qkanc.network.network import Input, spell

_TRUTHS = "0", "1", "false", "true"
_CASES = str, str.lower, str.upper, str.title, str.capitalize, plain_form
_PADDINGS = "{}", " {}", "{} ", " {} "


def text_indices(graph: Graph, column: Input, cells: str, empty: Sequence[str]) -> str:
    """ONNX cannot fold text, so a table holds each category's usual spellings.

    `empty` has the table's own words for an empty cell.
    """
    categories = list(map(spell, column.categories))
    cased = {case(text) for text in (*categories, *_TRUTHS) for case in _CASES}
    forms = {*cased, *(normalize("NFD", text) for text in cased), *EMPTY}
    spellings = sorted({padding.format(text) for text in forms for padding in _PADDINGS})
    found = zip(spellings, category_indices(spellings, categories), strict=True)
    indices = {text: index for text, index in found if index >= -1} | dict.fromkeys(empty, -1)
    indices.setdefault("None", -1)  # what ONNX Runtime makes of Python's None
    coded = graph.node(
        "LabelEncoder",
        cells,
        domain="ai.onnx.ml",
        keys_strings=list(indices),
        values_int64s=[len(categories) if index < 0 else index for index in indices.values()],
        default_int64=len(categories) + 1,
    )
    return graph.cast(coded, graph.real)


def number_indices(graph: Graph, columns: Sequence[Input], cells: str) -> str:
    """For classes of numbers by rows, by one binary search of them all."""
    size = 1 << (max(len(each.categories) for each in columns) - 1).bit_length()
    starts, values, indices = np.full((3, len(columns), size), np.inf)
    for at, each in enumerate(columns):
        own, count = np.sort(each.categories), len(each.categories)
        starts[at, 1:count], values[at, :count] = (own[1:] + own[:-1]) / 2, own
        indices[at, :count] = np.argsort(each.categories)

    def entry(table: np.ndarray, place: str) -> str:
        return graph.node("Gather", graph.constant(table.ravel()), place)

    place = graph.integers(np.arange(len(columns))[:, None] * size)
    while size := size // 2:
        trial = graph.node("Add", place, graph.integers(size))
        place = graph.node("Where", graph.node("Less", entry(starts, trial), cells), trial, place)
    # A fraction may have been a float32.
    is_fraction = graph.node("Less", graph.node("Floor", cells), cells)
    near = graph.node("Mul", graph.node("Abs", cells), graph.constant(NEAR))
    slack = graph.node("Where", is_fraction, near, graph.constant(0))
    gap = graph.node("Abs", graph.node("Sub", entry(values, place), cells))
    counts = np.array([[len(each.categories)] for each in columns])
    # Only NaN, an empty cell, is not less than infinity.
    is_full = graph.node("Less", cells, graph.constant(np.inf))
    other = graph.node("Where", is_full, graph.constant(counts + 1), graph.constant(counts))
    is_known = graph.node("And", is_full, graph.node("Not", graph.node("Less", slack, gap)))
    return graph.node("Where", is_known, entry(indices, place), other)
