"""Stabiliser targets that are written out: lists of generators, and graphs."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from qkanc.base.errors import InputError, Place
from qkanc.circuits.core.tableau import (
    Pauli,
    Tableau,
    bit_matrix,
    dependencies,
    integers,
    ones,
    product_of,
)
from qkanc.circuits.vocabulary import MAX_STABILISER_QUBITS

_MOST_GENERATORS = 4 * MAX_STABILISER_QUBITS
_NAMED, _SHOWN_LETTERS = 8, 40


def generators_in(text: str, file: str) -> list[tuple[str, Place]]:
    """Each line that is more than a comment, with its place."""
    return [
        (written, Place(file, number, 1, min(len(line), 200), line[:200]))
        for number, line in enumerate(text.splitlines(), 1)
        if (written := line.partition("#")[0].strip())
    ]


def _parsed(entries: Sequence[tuple[str, Place]]) -> tuple[list[Pauli], int]:
    paulis, qubits = [], 0
    for number, (text, place) in enumerate(entries, 1):
        text = "".join(text.split()).replace("−", "-")  # as a paper prints it
        if re.fullmatch(r"[+-]?i[IXYZ_]+", text) and not text.islower():
            message = f"generator {number} has an imaginary phase, so it fixes no state"
            raise InputError(message, place, "leave out the `i`, or write `I` for the identity")
        written = re.fullmatch(r"([+-]?)([IXYZ_]+)", text.upper())
        if not written:
            hint = "write each alone, as an optional sign and I, X, Y or Z for each qubit: `-XZZXI`"
            raise InputError(f"generator {number} is not a Pauli string", place, hint)
        letters = written[2][::-1]
        if len(letters) > MAX_STABILISER_QUBITS:
            raise InputError(f"a target has at most {MAX_STABILISER_QUBITS} qubits", place)
        if len(letters) != (qubits := qubits or len(letters)):
            message = f"generator {number} has {len(letters)} qubits, and the first has {qubits}"
            raise InputError(message, place, "pad the shorter one with I")
        x, z = (int(letters.translate(str.maketrans("I_XYZ", b)), 2) for b in ("00110", "00011"))
        paulis.append(Pauli.signed(x, z, written[1] == "-"))
    return paulis, qubits


def stabilised_by(entries: Sequence[tuple[str, Place]], place: Place) -> Tableau:
    """The one state that these generators fix. Any that follow from others are dropped."""
    if not 0 < len(entries) <= _MOST_GENERATORS:
        message = f"there are {len(entries):,} generators, not 1 to {_MOST_GENERATORS:,}"
        raise InputError(message, place, "write one for each qubit, such as `XX` and `ZZ`")
    paulis, qubits = _parsed(entries)

    def shown(pauli: Pauli) -> str:
        text = pauli.text(qubits)
        return text if len(text) <= _SHOWN_LETTERS else text[:_SHOWN_LETTERS] + "…"

    def named(indices: Iterable[int]) -> str:
        *others, last = [f"{index + 1} (`{shown(paulis[index])}`)" for index in indices]
        if len(others) >= _NAMED:
            others, last = others[:_NAMED], f"{len(others) + 1 - _NAMED} more"
        return f"generators {', '.join(others)} and {last}" if others else f"generator {last}"

    for (first, a), (second, b) in combinations(enumerate(paulis), 2):
        if (a.x & b.z ^ a.z & b.x).bit_count() % 2:
            hint = "no state is fixed by both; of a logical X and its logical Z, keep one"
            raise InputError(f"{named([first, second])} do not commute", entries[second][1], hint)
    repeats = []
    for chosen in dependencies(each.x << qubits | each.z for each in paulis):
        repeats.append(chosen.bit_length() - 1)
        if product_of(paulis, chosen).is_negative:
            message = f"no state is fixed by {named(ones(chosen))}: the product is −1"
            raise InputError(message, entries[repeats[-1]][1], "change a sign, or leave one out")
    kept = [each for index, each in enumerate(paulis) if index not in repeats]
    if missing := qubits - len(kept):
        message = f"{qubits} qubits need {qubits} independent generators, and there are {len(kept)}"
        message += f": nothing is added by {named(repeats)}" if repeats else ""
        example = _one_more(kept, qubits).text(qubits)
        hint = f"add {missing} more, such as `{example}`; for a code, add its logical Zs"
        raise InputError(message, place, hint)
    return Tableau.of(kept)


def _one_more(generators: Sequence[Pauli], qubits: int) -> Pauli:
    """A Pauli that commutes with the generators and is no product of them, of Zs if one is."""
    rows = [each.z << qubits | each.x for each in generators]
    commuting = list(dependencies(integers(bit_matrix(rows, 2 * qubits).T)))
    vectors = [each.x << qubits | each.z for each in generators] + commuting
    known = {each.bit_length() - 1 for each in dependencies(vectors)}
    new = next(vectors[k] for k in range(len(generators), len(vectors)) if k not in known)
    return Pauli.signed(*divmod(new, 1 << qubits))


def graph_state(edges: Iterable[tuple[int, int]], qubits: int) -> Tableau:
    neighbours = [0] * qubits
    for first, second in edges:
        neighbours[first] |= 1 << second
        neighbours[second] |= 1 << first
    return Tableau(tuple(column for q in range(qubits) for column in (1 << q, neighbours[q])))


def ghz_state(qubits: int) -> Tableau:
    parities = (Pauli(0, 3 << qubit, 0) for qubit in range(qubits - 1))
    return Tableau.of([Pauli((1 << qubits) - 1, 0, 0), *parities])
