"""The budget, the deadlines and the journal, for a sampler of Ocean's that the user has made."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from qkanc.base.errors import InputError
from qkanc.solvers.contract import Connection
from qkanc.solvers.dwave.declarations import Hybrid, Qpu, Remote
from qkanc.solvers.samples import without_arrays

BUDGET_OPTIONS = ("seconds", "timeout")
_OUR_NAMES = {"num_reads": "reads", "anneal_schedule": "schedule"}


def paid_sampler(samplers: Iterable[Any]) -> Any:
    """The one among these that sends jobs to D-Wave's service, if there is one."""
    if not (system := sys.modules.get("dwave.system")):
        return None
    paid = system.DWaveSampler, system.LeapHybridSampler
    return next((each for each in samplers if isinstance(each, paid)), None)


def without_plain_embedding(sampler: Any, parameters: Mapping[str, Any]) -> Any:
    """The sampler under a composite that only embeds, unless the user has told that one how.

    The embeddings of `qpu` are seeded and cached, and put many windows in one job.
    """
    if not (system := sys.modules.get("dwave.system")):
        return sampler
    import minorminer

    searching = system.EmbeddingComposite, system.LazyFixedEmbeddingComposite
    is_plain = type(sampler) is system.DWaveCliqueSampler or (
        type(sampler) in searching
        and sampler.find_embedding is minorminer.find_embedding
        and not (sampler.embedding_parameters or getattr(sampler, "embedding", None))
    )
    if not is_plain:
        return sampler
    for_the_composite = {"chain_strength", *sampler.parameters} - set(sampler.child.parameters)
    return sampler if for_the_composite & set(parameters) else sampler.child


def split_options(
    parameters: Mapping[str, Any], ours: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of `ours` as options of a built-in solver, and the rest."""
    options = {_OUR_NAMES.get(key, key): each for key, each in parameters.items() if key in ours}
    return options, {key: each for key, each in parameters.items() if key not in ours}


def declaration(
    paid: Any,
    parameters: Mapping[str, Any],
    ours: Collection[str] | None,
    jobs: int | None,
    window: int | None,
) -> tuple[Remote, dict[str, Any]]:
    """`qpu` or `hybrid` with the options among `parameters`, and the rest. None takes them all."""
    kind = Hybrid if paid.solver.hybrid else Qpu
    if ours is None:
        ours = {each.name for each in fields(kind)} - {"solver", "profile"}
        ours |= set(_OUR_NAMES) if kind is Qpu else set()
        if "initial_state" in parameters:
            raise InputError(
                "`initial_state` differs for each job, so it cannot be given",
                hint="with `reverse=True`, or a reverse schedule, it is the current model",
            )
    options, rest = split_options(without_arrays(parameters), ours)
    options |= {"jobs": jobs or kind.jobs} | ({"window": window} if kind is Qpu else {})
    if kind is Hybrid and "time_limit" in rest:
        options["time_limit"] = rest["time_limit"]
    return kind(**options), rest


def _machine(paid: Any, declared: Remote) -> Any:
    from qkanc.solvers.dwave.journal import Journalled
    from qkanc.solvers.dwave.service import Service

    return Journalled(Service(paid.client.config, declared.timeout), paid)


@contextmanager
def direct(paid: Any, declared: Remote, parameters: Mapping[str, Any]) -> Iterator[Connection]:
    """The connection of `qpu` or `hybrid` on the user's sampler, which stays open."""
    yield declared.connection(_machine(paid, declared), **parameters)


@contextmanager
def composed(outer: Connection, paid: Any, declared: Remote, fan_out: int) -> Iterator[Connection]:
    """`outer` calls the user's composite. Whatever that asks of `paid` is metered meanwhile."""
    from qkanc.solvers.dwave.composites import MeteredComposite

    connection = MeteredComposite(outer, _machine(paid, declared), declared, fan_out)
    paid.sample = connection.sample_child
    try:
        yield connection
    finally:
        del paid.sample
