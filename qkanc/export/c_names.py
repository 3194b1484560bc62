"""Turns users' text into C: string literals, identifiers, and codes that survive retraining."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from hashlib import blake2b
from typing import TypeVar
from unicodedata import normalize

from qkanc.base.errors import InputError

Key = TypeVar("Key", bound=Hashable)
Mark = TypeVar("Mark", bound=Hashable)

# A float holds every whole number up to 2^24. Codes start high, so none is mistaken for an index.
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
    """The ASCII letters and digits of some text, joined by `_` for an identifier. It may be ""."""
    letters = normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:_LONGEST_WORD]


def _hash(key: object, attempt: int) -> int:
    return int.from_bytes(blake2b(ascii((key, attempt)).encode(), digest_size=8).digest())


def _distinct(
    keys: Iterable[Key], mark: Callable[[Key, int], Mark], taken: Collection[Mark] = ()
) -> dict[Key, Mark]:
    """A distinct mark for each key. All keys in a clash retry, so none inherits another's mark."""
    attempts = dict.fromkeys(keys, 0)
    while True:
        marks = {key: mark(key, attempt) for key, attempt in attempts.items()}
        counts = Counter([*marks.values(), *taken])
        if not (clashing := [key for key, own in marks.items() if counts[own] > 1]):
            return marks
        for key in clashing:
            attempts[key] += 1


def codes_of(texts: Iterable[str]) -> dict[str, int]:
    """A distinct code for each text, from its hash, so that later categories do not renumber it."""
    return _distinct(texts, lambda text, attempt: _LEAST_CODE + _hash(text, attempt) % _CODES)


def identifiers(wanted: Mapping[Key, tuple[str, str]], taken: Collection[str]) -> dict[Key, str]:
    """An identifier for each key: its two texts joined, plus a hash if that is not unique."""

    def identifier(key: Key, attempt: int) -> str:
        words = list(map(word, wanted[key]))
        if attempt or not all(words):
            words.append(f"{_hash(key, attempt) % 16**6:06x}")
        return "_".join(filter(None, words))

    return _distinct(wanted, identifier, taken)


def require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        hint = "use letters, digits and _, and begin with a letter"
        raise InputError(f"`{name}` cannot begin the name of a C function", hint=hint)


def c_name(stem: str) -> str:
    """The prefix of a model's C functions, from its file name's stem."""
    own = word(stem)
    return own if own[:1].isalpha() else f"model_{own}".rstrip("_")
