"""What each step of a run contributed."""

from dataclasses import dataclass, field, replace
from time import perf_counter


@dataclass(frozen=True)
class Stage:
    """One step, and the objective of the best model after it, if it gave one."""

    name: str
    objective: float | None
    seconds: float


@dataclass
class Journal:
    """The stages and notes of a run. Each stage is timed from the end of the one before."""

    stages: list[Stage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False
    _since: float = field(default_factory=perf_counter)

    def record(self, name: str, objective: float | None) -> None:
        now = perf_counter()
        self.stages.append(Stage(name, objective, now - self._since))
        self._since = now

    def continued(self) -> "Journal":
        """A copy whose next stage starts now."""
        return Journal(list(self.stages), list(self.notes), self.interrupted)

    def without_results(self) -> "Journal":
        """A copy without the stages' objectives, for a solver that does not use their models."""
        journal = self.continued()
        journal.stages = [replace(stage, objective=None) for stage in self.stages]
        return journal
