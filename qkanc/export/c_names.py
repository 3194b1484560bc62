"""Users' text in C: as strings, as parts of identifiers, and as codes that outlast retraining."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from hashlib import blake2b
from typing import TypeVar
from unicodedata import normalize

Key = TypeVar("Key", bound=Hashable)
Mark = TypeVar("Mark", bound=Hashable)

# A float holds every whole number up to 2^24. Small ones are left out, so that no index is a code.
_LEAST_CODE, _CODES = 2**16, 2**24 - 2**16
_LONGEST_WORD = 48


def string(text: str) -> str:
    """A literal that is also safe in a // comment: it has no trigraph, and no line break."""
    return '"' + "".join(map(_character, text.encode(errors="replace"))) + '"'


def _character(byte: int) -> str:
    if chr(byte) in '"\\?':
        return "\\" + chr(byte)
    return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"


def word(text: str) -> str:
    """What an identifier can hold of some text, which may be nothing."""
    letters = normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:_LONGEST_WORD]


def _hash(key: object, attempt: int) -> int:
    return int.from_bytes(blake2b(ascii((key, attempt)).encode(), digest_size=8).digest())


def _distinct(
    keys: Iterable[Key], mark: Callable[[Key, int], Mark], taken: Collection[Mark] = ()
) -> dict[Key, Mark]:
    """A mark for each key. All keys that clash try again, so none inherits another's mark."""
    attempts = dict.fromkeys(keys, 0)
    while True:
        marks = {key: mark(key, attempt) for key, attempt in attempts.items()}
        counts = Counter([*marks.values(), *taken])
        if not (clashing := [key for key, own in marks.items() if counts[own] > 1]):
            return marks
        for key in clashing:
            attempts[key] += 1


def codes_of(texts: Iterable[str]) -> dict[str, int]:
    """A code depends on its own text, so categories that come later do not renumber it."""
    return _distinct(texts, lambda text, attempt: _LEAST_CODE + _hash(text, attempt) % _CODES)


def identifiers(wanted: Mapping[Key, tuple[str, str]], taken: Collection[str]) -> dict[Key, str]:
    """Two texts joined, and a hash of the key where that is not enough to tell it apart."""

    def identifier(key: Key, attempt: int) -> str:
        words = list(map(word, wanted[key]))
        if attempt or not all(words):
            words.append(f"{_hash(key, attempt) % 16**6:06x}")
        return "_".join(filter(None, words))

    return _distinct(wanted, identifier, taken)


def c_name(stem: str) -> str:
    """A name for a model's functions, from its file's."""
    own = word(stem)
    return own if own[:1].isalpha() else f"model_{own}".rstrip("_")
