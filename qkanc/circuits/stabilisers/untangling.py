"""The rules for disentangling a stabiliser state, one two-qubit gate at a time.

The network sees a state's entropy across each cut, which no one-qubit gate changes. It has one
output, and a move's Q-value is that output for the state after it, less the move's cost.
"""

from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.learning.lookup import CODE
from qkanc.circuits.learning.network import Ports, QNetwork
from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.task.cuts import chosen_cuts, crossings, cut_weights, entropies_after


class Outlook(NamedTuple):
    """The outcomes of every action on some states. An action is a pair and a kind of move."""

    seen: np.ndarray  # each state's observation
    entropies: np.ndarray  # a row for each distinct outcome
    keys: np.ndarray  # of the outcomes, sorted; that of a product state is 0
    outcomes: np.ndarray  # by state and action
    useful: np.ndarray  # by state and action: whether it changes the entanglement


class Untangler:
    """The actions on tableaux, with their costs and outcomes."""

    def __init__(self, cliffords: Cliffords) -> None:
        self.cliffords, self.problem = cliffords, (problem := cliffords.problem)
        assert problem.tableau is not None
        self.target = np.array(problem.tableau.columns)
        self.cuts = chosen_cuts(problem.qubits)
        self.pairs = np.array(problem.pairs, int).reshape(-1, 2)
        self.kinds = len(cliffords.kind_columns)
        self.actions = len(self.pairs) * self.kinds
        categories = problem.qubits // 2 + 1
        self.ports = Ports(len(self.cuts), 1, categories)
        self._firsts = (np.arange(len(self.cuts)) * categories).astype(CODE)
        self._salt = np.random.default_rng(0).integers(1, 1 << 42, len(self.cuts)).astype(float)
        self._salt = np.floor(self._salt / len(self.cuts)) * 16  # sums stay exact in a float
        gates = {gate for move in cliffords.moves for p in problem.pairs for gate in move.on(p)}
        cost: dict[Gate, float] = {gate: problem.cost(gate) for gate in gates}
        self.move_costs = np.array(
            [[sum(cost[g] for g in move.on(p)) for move in cliffords.moves] for p in problem.pairs]
        )
        # An action costs what its two-qubit gate does, and something even if that is noiseless.
        cores = self.move_costs.min(axis=1)
        self.costs = np.repeat(0.25 + 0.75 * cores / cores.max(), self.kinds)
        self.steps = min(problem.longest, problem.qubits**2 + 2)

    def codes(self, entropies: np.ndarray) -> np.ndarray:
        return (entropies + self._firsts) * (entropies > 0)

    def outlook(self, tableaux: np.ndarray) -> Outlook:
        before = np.empty((len(tableaux), len(self.cuts)), np.uint8)
        after = np.empty((len(tableaux) * self.actions, len(self.cuts)), np.uint8)
        by_move = after.reshape(len(tableaux), len(self.pairs), self.kinds, len(self.cuts))
        moves, scratch = self.cliffords.kind_columns, np.empty((2, 32), int)
        entropies_after(tableaux, self.cuts, self.pairs, moves, before, by_move, scratch)
        blocks = np.array_split(after, after.size // 100_000 + 1)
        keys = np.concatenate([block @ self._salt for block in blocks])
        distinct, firsts, outcomes = np.unique(keys, return_index=True, return_inverse=True)
        useful = keys.reshape(len(tableaux), -1) != (before @ self._salt)[:, None]
        outcomes = outcomes.reshape(useful.shape)
        return Outlook(self.codes(before), after[firsts], distinct, outcomes, useful)

    def worth(self, network: QNetwork, outlook: Outlook) -> np.ndarray:
        """Each outcome's value: minus the cost that the network expects is left."""
        values = network(self.codes(outlook.entropies))[:, 0]
        return np.where(outlook.keys == 0, 0, np.minimum(values, -self.costs.min()))

    def worth_by_entropy(self, outlook: Outlook) -> np.ndarray:
        """Each outcome's value with no network: minus its weighted entropies."""
        sizes, across = np.bitwise_count(self.cuts), crossings(self.cuts, self.pairs)
        return -(outlook.entropies @ cut_weights(sizes, across, len(self.pairs)))

    def moved(self, tableaux: np.ndarray, pairs: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Each tableau after a move, given as a row of `Cliffords.columns`, on a numbered pair."""
        rows = np.arange(len(tableaux))[:, None]
        places = (2 * self.pairs[pairs, :, None] + np.arange(2)).reshape(-1, 4)
        old, result = tableaux[rows, places], tableaux.copy()
        terms = old[:, None, :] * (columns[:, :, None] >> np.arange(4) & 1)
        result[rows, places] = np.bitwise_xor.reduce(terms, axis=2)
        return result

    def acted(self, tableaux: np.ndarray, actions: np.ndarray) -> np.ndarray:
        pairs, kinds = np.divmod(actions, self.kinds)
        return self.moved(tableaux, pairs, self.cliffords.kind_columns[kinds])
