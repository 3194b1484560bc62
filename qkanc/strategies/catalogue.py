"""The strategies that a model file can name, and the default for each solver."""

from qkanc.base.builtin import Builtin
from qkanc.solvers.contract import Solver
from qkanc.solvers.exact import Exact
from qkanc.solvers.lattice import LatticeSolver
from qkanc.strategies.contract import Strategy
from qkanc.strategies.direct import Direct, DirectThenStepwise
from qkanc.strategies.lattice import OnLattice
from qkanc.strategies.proof import Proof
from qkanc.strategies.stepwise import Stepwise

STRATEGIES: tuple[type[Strategy], ...] = (Direct, Stepwise)


def strategy_for(solver: Solver, named: Builtin | None) -> Strategy:
    assert isinstance(named, Strategy | None)
    if isinstance(solver, LatticeSolver) and not (named and named.always_samples):
        return OnLattice(solver.effort)
    if isinstance(solver, Exact) and not (named and named.always_samples):
        return Proof(solver.nodes)
    return named or DirectThenStepwise()
