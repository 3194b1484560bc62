"""The strategies that send a sampler the exact BQM, as arXiv 2407.16020 does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError
from qkanc.solvers.contract import TOO_LARGE_HINT
from qkanc.strategies.sampler_strategy import SamplerStrategy

if TYPE_CHECKING:
    from qkanc.strategies.sampling import SamplerRun


@dataclass(frozen=True)
class Direct(SamplerStrategy):
    """One BQM whose energy is the objective. Its size grows quickly with depth.

    With one or two bits, `auto` ranges are refitted to the best sample, and the BQM is sent anew.
    """

    name = "direct"
    needs_exact_bqm = True

    def search(self, run: "SamplerRun") -> None:
        if refusal := run.connection.refusal(run.lower().bqm):
            raise InputError(refusal, hint=TOO_LARGE_HINT)
        run.sample_exact_bqm("result")
        run.alternate_with_exact_bqms()


@dataclass(frozen=True)
class DirectThenStepwise(SamplerStrategy):
    """A sampler's default: the exact BQM if there is one that it can take, and then windows."""

    name = "auto"

    def search(self, run: "SamplerRun") -> None:
        refusal = run.has_exact_bqm and run.connection.refusal(run.lower().bqm)
        if refusal:
            run.journal.notes.append(f"{refusal}, so it gets windows around the rounded fit")
        elif run.has_exact_bqm:
            run.sample_exact_bqm("result" if run.connection.jobs_left < 2 else "start")
        run.sample_windows(near=not run.has_exact_bqm or bool(refusal))
