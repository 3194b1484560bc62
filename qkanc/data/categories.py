"""Matches cells to a model's categories.

The Python and torch exports hold the source of these functions, so they use nothing but `re`,
`normalize` and `EMPTY`.
"""

import re
from unicodedata import normalize

from qkanc.data.numerals import EMPTY

# A non-integer within this relative distance of a category matches it, as after float32 rounding.
NEAR = 1e-7


def folded(text: str) -> str:
    """Text in lower case, with accents apart from their letters, and full-width letters narrow."""
    narrow = re.sub(r"[\uff01-\uff5e]", lambda wide: chr(ord(wide[0]) - 0xFEE0), text)
    return normalize("NFD", narrow).casefold()


def plain_form(label: str) -> str:
    """A label without its case, its spacing, a final full stop, and a numeral's idle zeros."""
    words = " ".join(folded(label).split())
    words = words.rstrip(".") or words
    if numeral := re.fullmatch(r"(-?)([0-9]+)(\.[0-9]+)?", words):
        sign, whole, part = numeral.groups("")
        return sign + (whole.lstrip("0") or "0") + part.rstrip("0").rstrip(".")
    return {"false": "0", "true": "1"}.get(words, words)


def category_indices(cells: list[str], categories: list[str]) -> list[int]:
    """For each cell its category's index: -1 if it says that it is empty, and -2 if it has none.

    A cell that is no category exactly may have the plain form of just one.
    """
    exact = dict.fromkeys(EMPTY, -1) | {
        category: at for at, category in enumerate(categories) if category
    }
    labels = [normalize("NFC", cell.strip()) for cell in cells]
    alike: dict[str, int] = {}
    if not exact.keys() >= set(labels):
        for at, form in enumerate(map(plain_form, categories)):
            alike[form] = -2 if form in alike else at
    return [exact[each] if each in exact else alike.get(plain_form(each), -2) for each in labels]
