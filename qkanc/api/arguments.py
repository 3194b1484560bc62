"""The kinds of argument that the API takes, and what each becomes."""

import os
import re
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError
from qkanc.language import Scope, evaluate_builtin, evaluate_data
from qkanc.solvers.contract import Solver
from qkanc.strategies.contract import Strategy

if TYPE_CHECKING:
    from qkanc.statistics.cluster import Cluster


class SamplesBqms(Protocol):
    """Any dimod sampler."""

    def sample(self, *arguments: Any, **parameters: Any) -> Any: ...


# A path or a glob, language text such as "rings(1000)", a pandas, polars or Arrow table, a dict of
# columns, or an array. Their libraries share no type, and are optional.
Data: TypeAlias = Any
# Language text such as "neal(reads = 200)", or an object.
SolverLike: TypeAlias = str | Solver | SamplesBqms
StrategyLike: TypeAlias = str | Strategy
# Values for a file's `param`s, by name.
Params: TypeAlias = Mapping[str, object]
# A Dask scheduler's address, or a `distributed.Client`.
Scheduler: TypeAlias = Any

_CALL = re.compile(r"\s*[^\W\d]\w*\s*\(.*\)\s*", re.DOTALL)


def as_data(scope: Scope, given: Any) -> Any:
    """Evaluate text such as `rings(1000)`, unless a file has that name. Return other data as is."""
    if isinstance(given, str) and _CALL.fullmatch(given) and not os.path.exists(given):
        return evaluate_data(scope, given)
    return given


def as_builtin(scope: Scope, given: Any, family: str) -> Any:
    """A solver or a strategy, from text or an object. Any other solver must be a dimod sampler."""
    if given is None or isinstance(given, Builtin):
        return given
    if family == "solver" and not isinstance(given, str):
        from qkanc.solvers.adapter import DimodSampler

        return DimodSampler(given)
    return evaluate_builtin(scope, str(given), family)


def as_seed(seed: object) -> int | None:
    if seed is not None and not isinstance(seed, Integral):
        raise InputError(f"the seed is {seed!r}", hint="give a whole number")
    return None if seed is None else int(seed)


def as_cluster(given: Any) -> "Cluster | None":
    """A Dask scheduler, from its address or from a client."""
    if given is None:
        return None
    from qkanc.statistics.cluster import Cluster

    return given if isinstance(given, Cluster) else Cluster(given)
