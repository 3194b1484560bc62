"""The built-ins that later stages add to the language."""

from qkanc.base.builtin import Builtin
from qkanc.circuits.vocabulary import BUILTINS as SEARCH
from qkanc.solvers.catalogue import SOLVERS
from qkanc.strategies.catalogue import STRATEGIES

BUILTINS: tuple[type[Builtin], ...] = (*SOLVERS, *STRATEGIES, *SEARCH)
