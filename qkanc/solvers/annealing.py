"""Simulated annealing over levels, on a quadratic form in products of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop


@dataclass(frozen=True, eq=False)
class Monomials:
    """Products of levels. Row k of `factors` lists the variables of product k.

    Shorter rows are padded with the index after the last variable, which stands for 1. The
    monomials that hold variable p are `members[starts[p] : starts[p + 1]]`.
    """

    factors: np.ndarray
    starts: np.ndarray
    members: np.ndarray

    @staticmethod
    def of(products: Sequence[Sequence[int]], variables: int) -> "Monomials":
        longest = max(map(len, products))
        factors = [[*product, *[variables] * (longest - len(product))] for product in products]
        holders: list[list[int]] = [[] for _ in range(variables)]
        for index, product in enumerate(products):
            for variable in set(product):
                holders[variable].append(index)
        starts = np.cumsum([0, *map(len, holders)])
        members = [index for each in holders for index in each]
        return Monomials(np.array(factors, np.int64), starts, np.array(members, np.int64))

    @staticmethod
    def linear(variables: int) -> "Monomials":
        each = np.arange(variables)
        return Monomials(each[:, None].copy(), np.arange(variables + 1), each)

    def values(self, levels: np.ndarray) -> np.ndarray:
        return np.append(levels.astype(float), 1.0)[self.factors].prod(axis=1)


def anneal(
    monomials: Monomials,
    form: np.ndarray,
    gradient: np.ndarray,
    levels: np.ndarray,
    top: np.ndarray,
    temperatures: np.ndarray,
    cold: float,
    moves: int,
    seed: int,
) -> np.ndarray:
    """The best levels seen, where changing the monomials by d costs 2·gradient·d + d·form·d.

    There is one run of `moves` for each of `temperatures`. It starts from the best levels so far,
    and cools from that temperature to `cold`.
    """
    best, (count, degree) = np.append(levels, 1), monomials.factors.shape
    _anneal(
        len(top),
        count,
        degree,
        monomials.factors,
        monomials.starts,
        monomials.members,
        np.ascontiguousarray(form),
        monomials.values(levels),
        np.array(gradient, float),
        best,
        top,
        len(temperatures),
        temperatures,
        cold,
        moves,
        seed,
        best.copy(),
        np.zeros(count, int),
        np.empty(count, int),
        np.empty(count),
        np.empty(3, int),
        np.empty(3, int),
    )
    return best[:-1]


@fixed_loop
def _anneal(
    size: int,
    count: int,
    degree: int,
    factors: Integers,
    starts: Integers,
    members: Integers,
    form: Reals,
    values: Reals,
    gradient: Reals,
    best: Integers,
    top: Integers,
    runs: int,
    temperatures: Reals,
    cold: float,
    moves: int,
    seed: int,
    levels: Integers,
    seen: Integers,
    changed: Integers,
    changes: Reals,
    picked: Integers,
    old: Integers,
) -> None:
    """Anneal `size` variables in `count` monomials. The arrays after `seed` are scratch space."""
    state, clock = np.uint64(seed), 0
    energy = lowest = 0.0
    for run in range(runs):
        temperature = temperatures[run]
        cooling = (cold / temperature) ** (1 / moves)
        for move in range(moves + size):
            state += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
            word = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            bits = np.int64((word ^ word >> np.uint64(31)) >> np.uint64(1))
            # Each run ends by walking back to the best levels, one variable at a time.
            returning = move >= moves
            together = 1 if returning or bits & 1 else 2 + (bits & 6 == 0)
            bits >>= 3
            for slot in range(together):
                p = move - moves if returning else (bits & 0xFFF) * size >> 12
                stride = 1 if bits & 0x6000 else 1 + ((bits >> 15 & 7) * top[p] >> 4)
                level = levels[p] + (stride if bits & 0x1000 else -stride)
                picked[slot], old[slot] = p, levels[p]
                levels[p] = best[p] if returning else min(max(level, 0), top[p])
                bits >>= 18
            touched, cost = 0, 0.0
            clock += 1
            for slot in range(together):
                p = picked[slot]
                for place in range(starts[p], starts[p + 1] if levels[p] != old[slot] else 0):
                    k = members[place]
                    if seen[k] == clock:
                        continue
                    seen[k], value = clock, 1.0
                    for factor in range(degree):
                        value *= levels[factors[k * degree + factor]]
                    change, slope = value - values[k], gradient[k]
                    for earlier in range(touched):
                        slope += form[k * count + changed[earlier]] * changes[earlier]
                    cost += change * (2 * slope + form[k * count + k] * change)
                    changed[touched], changes[touched] = k, change
                    touched += 1
            temperature *= cooling
            chance = ((np.int64(word) & 0xFFFFF) + 0.5) / 0x100000
            if (
                returning
                or cost <= 0
                or (cost < 15 * temperature and chance < np.exp(-cost / temperature))
            ):
                for slot in range(touched):
                    k, change = changed[slot], changes[slot]
                    values[k] += change
                    for other in range(count):
                        gradient[other] += form[k * count + other] * change
                energy += cost
                if energy < lowest and not returning:
                    lowest = energy
                    for p in range(size):
                        best[p] = levels[p]
            else:
                for slot in range(together - 1, -1, -1):
                    levels[picked[slot]] = old[slot]
        energy = lowest
