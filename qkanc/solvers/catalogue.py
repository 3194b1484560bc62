"""Every solver that a model file can name."""

from qkanc.solvers.coin_flips import Random
from qkanc.solvers.contract import Solver
from qkanc.solvers.dwave.declarations import Hybrid, Qpu, QpuSim
from qkanc.solvers.exact import Exact
from qkanc.solvers.lattice import LatticeSolver
from qkanc.solvers.local import Neal, Tabu

SOLVERS: tuple[type[Solver], ...] = (LatticeSolver, Neal, Tabu, Exact, Random, Qpu, Hybrid, QpuSim)
