"""A BQM as text for samplers and for Qiskit. Each format has the constant."""

import json
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qkanc.lowering.quadratise import Lowered
from qkanc.lowering.stamps import stamp_in

if TYPE_CHECKING:
    import dimod

ORDER = "Variable i is entry i of the map, counted from 0."


class Biases(NamedTuple):
    """A model's biases. Each pair is (i, j, bias) with i < j, and the pairs are sorted."""

    linear: list[float]
    pairs: Iterator[tuple[int, int, float]]
    offset: float


def biases_of(bqm: "dimod.BinaryQuadraticModel") -> Biases:
    linear, (rows, columns, biases), offset = bqm.to_numpy_vectors(sort_labels=False)
    first, second = np.minimum(rows, columns), np.maximum(rows, columns)
    order = np.lexsort((second, first))
    # A block at a time, since Python's numbers take several times the room of the arrays.
    blocks = (order[at : at + 65536] for at in range(0, len(order), 65536))
    pairs = (
        pair
        for own in blocks
        for pair in zip(
            first[own].tolist(), second[own].tolist(), biases[own].tolist(), strict=True
        )
    )
    return Biases(linear.tolist(), pairs, float(offset))


def qubo_lines(lowered: Lowered) -> Iterator[str]:
    """The text format that `dimod.serialization.coo` reads."""
    linear, pairs, offset = biases_of(lowered.bqm)
    yield "# vartype=BINARY"
    yield f"# offset={offset!r}"
    yield f"# stamp={stamp_in(lowered.labels)}"
    yield f"# Add the offset to get the energy. {ORDER}"
    for i, j, bias in merge(((i, i, bias) for i, bias in enumerate(linear)), pairs):
        yield f"{i} {j} {np.format_float_positional(bias, trim='0')}"  # dimod reads no exponent


def ising_lines(lowered: Lowered) -> Iterator[str]:
    """The BQM in spins, as JSON."""
    h, pairs, offset = biases_of(lowered.bqm.change_vartype("SPIN", inplace=False))
    convention = (
        "energy = offset + sum of h[i] s[i] + sum of v s[i] s[j] for each [i, j, v] in J. "
        f"Spin +1 is bit 1, and -1 is bit 0. {ORDER}"
    )
    head = {"stamp": stamp_in(lowered.labels), "convention": convention, "offset": offset, "h": h}
    return _json_lines(head, "J", (f"[{i}, {j}, {bias!r}]" for i, j, bias in pairs))


def pauli_lines(lowered: Lowered) -> Iterator[str]:
    """The BQM as a Hamiltonian, in JSON. Z is -1 on |1⟩, so it is the opposite of dimod's spin."""
    h, pairs, offset = biases_of(lowered.bqm.change_vartype("SPIN", inplace=False))
    convention = (
        "Each term is [Paulis, qubits, coefficient], for Qiskit's SparsePauliOp.from_sparse_list. "
        f"Qubit i is variable i, and gives its bit: Z is +1 for bit 0, and -1 for bit 1. {ORDER}"
    )
    head = {"stamp": stamp_in(lowered.labels), "convention": convention, "num_qubits": len(h)}
    terms = chain(
        [f'["", [], {offset!r}]'],
        (f'["Z", [{i}], {-bias!r}]' for i, bias in enumerate(h)),
        (f'["ZZ", [{i}, {j}], {bias!r}]' for i, j, bias in pairs),
    )
    return _json_lines(head, "terms", terms)


def _json_lines(head: dict[str, object], key: str, items: Iterable[str]) -> Iterator[str]:
    """A JSON object that ends in a long list, with an item a line."""
    yield "{"
    yield from (f' "{name}": {json.dumps(value)},' for name, value in head.items())
    yield f' "{key}": ['
    for item, following in pairwise(chain(items, [""])):
        yield f"  {item}," if following else f"  {item}"
    yield " ]\n}"
