"""From the hits of repeated jobs to the chance of success and the time to solution."""

from collections.abc import Sequence
from math import log, log1p

import numpy as np

CERTAINTY = 0.99  # of at least one hit within the time to solution
CONFIDENCE = 0.95  # of the intervals

# An estimate and the ends of its interval: "value", "low" and "high". None stands for no limit.
Estimate = dict[str, float | None]


def chance_of_success(hits: Sequence[int], reads: Sequence[int]) -> Estimate:
    """The share of reads that hit, from each job's hits and reads, with its interval.

    Reads of one job share their noise. So this is Clopper and Pearson's interval for as many
    independent reads as would vary as much as the jobs do, after Korn and Graubard.
    """
    from scipy.special import betaincinv, stdtrit

    jobs, total, tail = len(reads), sum(reads), (1 - CONFIDENCE) / 2
    chance, worth = sum(hits) / total, float(total)
    if 0 < chance < 1 and jobs == 1:
        worth = 1.0
    elif scatter := float(np.sum((np.array(hits) - chance * np.array(reads)) ** 2)):
        variance = scatter * jobs / (jobs - 1) / total**2
        few_jobs = (stdtrit(total - 1, tail) / stdtrit(jobs - 1, tail)) ** 2
        worth = min(worth, chance * (1 - chance) / variance * few_jobs)
    good, bad = chance * worth, (1 - chance) * worth
    return {
        "value": chance,
        "low": float(betaincinv(good, bad + 1, tail)) if good else 0.0,
        "high": float(betaincinv(good + 1, bad, 1 - tail)) if bad else 1.0,
    }


def time_to_solution(chance: Estimate, read_seconds: float) -> Estimate:
    """The time of enough reads to hit with CERTAINTY. With no hit there is only its `low`."""

    def seconds(share: float | None) -> float | None:
        if not share or share < 1e-300:
            return None
        return read_seconds * (log(1 - CERTAINTY) / log1p(-share) if share < CERTAINTY else 1)

    return {
        "value": seconds(chance["value"]),
        "low": seconds(chance["high"]),
        "high": seconds(chance["low"]),
    }
