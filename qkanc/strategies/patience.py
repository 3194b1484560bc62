"""When a search by windows ends before its budget does."""

# Descents that must stop at the best objective, and one more for each that runs at a time: side by
# side, those that end first are the quickest, not the best.
_AGREEING = 7
_SAME, _GAIN = 1e-9, 1e-4  # shares of the objective
_FEWEST_IDLE_JOBS, _IDLE_ROUNDS, _IDLE_DESCENTS = 16, 3, 3


class Patience:
    """Among a few points, a restart may find a better valley long after the last gain, so only
    descents that agree end the search.

    Among many it seldom does, and idle jobs end it too: a share of the budget, so that more `jobs`
    buy a longer search. Then `jobs_a_round` is how many it takes to ask about each point once.
    """

    def __init__(self, value: float, budget: int, walkers: int, jobs_a_round: float | None) -> None:
        self._budget, self._walkers, self._jobs_a_round = budget, walkers, jobs_a_round
        self._lowest = self._last_gain = value
        self._idle_jobs = self._idle_descents = self._agreeing = 0

    def count_job(self) -> None:
        self._idle_jobs += 1

    def see(self, value: float, has_ended: bool) -> None:
        """Take note of where a descent stands after a job."""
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
