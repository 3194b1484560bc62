"""The stopping rule of a search by windows."""

# How many descents must end at the best objective. One is added for each that runs in parallel,
# since those that end first are the quickest, not the best.
_AGREEING = 7
_SAME, _GAIN = 1e-9, 1e-4  # shares of the objective
_FEWEST_IDLE_JOBS, _IDLE_ROUNDS, _IDLE_DESCENTS = 16, 3, 3


class Patience:
    """Decides when a search by windows stops before its budget is spent.

    With few control points, a restart may find a better local minimum long after the last gain. So
    the search stops only when enough descents agree on the best, and `jobs_a_round` is None.

    With many, a run of jobs without a gain stops it too. That run is a share of the budget, so more
    `jobs` buy a longer search. `jobs_a_round` is then the jobs needed to cover each point once.
    """

    def __init__(self, value: float, budget: int, walkers: int, jobs_a_round: float | None) -> None:
        self._budget, self._walkers, self._jobs_a_round = budget, walkers, jobs_a_round
        self._lowest = self._last_gain = value
        self._idle_jobs = self._idle_descents = self._agreeing = 0

    def count_job(self) -> None:
        self._idle_jobs += 1

    def see(self, value: float, has_ended: bool) -> None:
        """Record a descent's objective after a job, and whether the descent has ended."""
        if value < self._lowest * (1 - _SAME):
            self._agreeing = 0
        if value < self._last_gain * (1 - _GAIN):
            self._last_gain, self._idle_jobs, self._idle_descents = value, 0, 0
        self._lowest = min(self._lowest, value)
        if has_ended:
            self._idle_descents += 1
            self._agreeing += value <= self._lowest * (1 + _SAME)

    @property
    def is_spent(self) -> bool:
        if self._agreeing >= _AGREEING + self._walkers:
            return True
        if self._jobs_a_round is None:
            return False
        least = max(_FEWEST_IDLE_JOBS, _IDLE_ROUNDS * self._jobs_a_round, self._budget / 10)
        has_restarted = self._idle_descents >= _IDLE_DESCENTS
        return self._idle_jobs >= least * (1 if has_restarted else 2)
