"""The strategies that send a sampler the exact BQM, as arXiv 2407.16020 does."""

from dataclasses import dataclass

from qkanc.base.errors import InputError
from qkanc.solvers.contract import TOO_LARGE_HINT, Connection
from qkanc.strategies.contract import Request, Solution, Strategy


@dataclass(frozen=True)
class Direct(Strategy):
    """One BQM whose energy is the objective. Its size grows quickly with depth."""

    name = "direct"
    needs_exact_bqm = True

    def solve(self, request: Request, connection: Connection) -> Solution:
        from qkanc.strategies.sampling import SamplerRun

        assert request.lower
        run, exact = SamplerRun(request, connection), request.lower()
        if refusal := connection.refusal(exact.bqm):
            raise InputError(refusal, hint=TOO_LARGE_HINT)
        run.sample_exact_bqm(exact, "result")
        return run.solution(exact)


@dataclass(frozen=True)
class DirectThenStepwise(Strategy):
    """A sampler's default: the exact BQM if there is one that it can take, and then windows."""

    name = "auto"

    def solve(self, request: Request, connection: Connection) -> Solution:
        from qkanc.strategies.sampling import SamplerRun

        run, exact = SamplerRun(request, connection), request.lower() if request.lower else None
        refusal = exact and connection.refusal(exact.bqm)
        if refusal:
            run.journal.notes.append(f"{refusal}, so it gets windows around the rounded fit")
        elif exact:
            run.sample_exact_bqm(exact, "result" if connection.jobs_left < 2 else "start")
        run.sample_windows(near=exact is None or bool(refusal))
        return run.solution(exact)
