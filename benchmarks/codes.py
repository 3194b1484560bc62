"""Generators of the logical |0…0⟩ of some error-correcting codes, and ways to disguise them."""

import numpy as np

from qkanc.circuits.core.tableau import bit_matrix, dependencies, integers


def css_zero(x_checks):
    """The X checks, and every string of Zs that commutes with them."""
    x_checks = np.array(x_checks, np.uint8) % 2
    z_checks = bit_matrix(list(dependencies(integers(x_checks.T))), x_checks.shape[1])
    return [
        "".join(letter if bit else "I" for bit in row)
        for letter, rows in (("X", x_checks), ("Z", z_checks))
        for row in rows
    ]


def shift(size, power):
    return np.roll(np.eye(size, dtype=int), power, axis=1)


def bicycle(rows, columns, a=((3, 0), (0, 1), (0, 2)), b=((0, 3), (1, 0), (2, 0))):
    """A bivariate bicycle code of arXiv 2308.07915. A term is its powers of x and y."""
    halves = [sum(np.kron(shift(rows, x), shift(columns, y)) for x, y in each) for each in (a, b)]
    return css_zero(np.hstack(halves))


def toric(size):
    return bicycle(size, size, ((0, 0), (1, 0)), ((0, 0), (0, 1)))


def reed_muller(order, variables):
    points = np.arange(2**variables)
    return css_zero([points & term == term for term in points if int(term).bit_count() <= order])


def cyclic(word):
    """A code whose generators are the shifts of one word, with a logical Z of Zs alone."""
    return [word[k:] + word[:k] for k in range(len(word))] + ["Z" * len(word)]


def disguised(generators, seed, local_cliffords=False):
    """The qubits shuffled and the generators mixed; perhaps with a Clifford on each qubit too."""
    import stim

    random = np.random.default_rng(seed)
    paulis = [stim.PauliString(each) for each in generators]
    for _ in range(10 * len(paulis)):
        first, second = random.choice(len(paulis), 2, replace=False)
        paulis[first] *= paulis[second]
    if local_cliffords:
        names = ["I", "H", "S", "SQRT_X_DAG", "C_XYZ", "C_ZYX"]
        gates = (f"{random.choice(names)} {qubit}" for qubit in range(len(paulis[0])))
        circuit = stim.Circuit("\n".join(gates))
        paulis = [each.after(circuit) for each in paulis]
    order = random.permutation(len(paulis[0])) + 1
    return [text[0] + "".join(text[place] for place in order) for text in map(str, paulis)]
