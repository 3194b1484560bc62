"""The built-in solvers `qpu`, `qpu_sim` and `hybrid`, and their options."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from qkanc.base.builtin import option
from qkanc.base.errors import InputError
from qkanc.solvers.contract import Connection, Purpose, Sampler

if TYPE_CHECKING:
    from qkanc.solvers.dwave.annealer import Settings
    from qkanc.solvers.dwave.metered import Machine, Metered
    from qkanc.solvers.dwave.service import Service

JOBS_DOC = "the most jobs that one run may send"
WINDOW_DOC = "variables in one stepwise window; auto: 16, or 32 where ranges are refitted"
SOLVER_DOC = "the solver's name; auto: as Ocean is configured, or else the best online"
PROFILE_DOC = "a profile of dwave.conf; auto: Ocean's default"
TIMEOUT_DOC = "seconds to wait for one job before cancelling it"


def _reads(auto: str) -> Any:
    return option(None, doc=f"anneals of each BQM; auto: {auto}", low=1, high=1_000_000)


@dataclass(frozen=True)
class Annealing(Sampler):
    """The options that `qpu` and `qpu_sim` share."""

    comfortable_variables = 180  # about the largest clique that embeds on a full-size chip
    auto_reads: ClassVar[Mapping[Purpose, int]] = {"result": 100, "start": 100, "window": 20}

    reads: int | None = _reads("100, and 20 for a window")
    jobs: int = option(60, doc=JOBS_DOC, low=1)
    chain_strength: float | None = option(
        None, doc="a multiple of the BQM's largest spin coupling; auto: from their typical pull"
    )
    gauges: int = option(1, doc="spin reversals that share the reads, a job each", low=1, high=1000)
    window: int | None = option(None, doc=WINDOW_DOC, low=2, high=1000)
    side_by_side: int = option(16, doc="the most windows in one job", low=1, high=1000)

    def __post_init__(self) -> None:
        if self.chain_strength is not None and not 0 < self.chain_strength <= 1e6:
            raise InputError(
                f"`chain_strength` must be positive and at most 1e6, not {self.chain_strength:g}",
                hint="at zero or below, chains fall apart; leave it out to have it chosen",
            )
        if self.gauges > min(self.reads or self.gauges, self.jobs):
            raise InputError(
                f"{self.gauges} gauges need as many reads and as many jobs",
                hint="lower `gauges`, or raise `reads` and `jobs`",
            )

    def settings(self, **limits: Any) -> "Settings":
        """These options and the device's `limits`, in the form that `Annealer` takes."""
        from qkanc.solvers.dwave.annealer import Settings

        return Settings(
            {key: self.reads or max(auto, self.gauges) for key, auto in self.auto_reads.items()},
            self.window,
            self.side_by_side,
            self.chain_strength,
            self.gauges,
            **limits,
        )


class Remote(Sampler):
    """A solver in D-Wave's service."""

    jobs: int
    seconds: float
    solver: str | None
    profile: str | None
    timeout: float

    def service(self) -> "AbstractContextManager[Service]":
        """Open Ocean's client."""
        from qkanc.solvers.dwave.service import open_service

        return open_service(self.name, self.timeout, self.solver, self.profile)

    @abstractmethod
    def connection(self, solver: Any, machine: "Machine") -> "Metered":
        """A connection that prepares jobs for Ocean's `solver`, and runs them on `machine`."""

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        from qkanc.solvers.dwave.journal import Journalled

        with self.service() as service:
            solver = service.solver(self.name)
            yield self.connection(solver, Journalled(service, solver))


@dataclass(frozen=True)
class Qpu(Annealing, Remote):
    """A D-Wave quantum annealer, reached through Ocean's usual configuration."""

    name = "qpu"

    annealing_time: float | None = option(None, doc="microseconds; auto: the solver's", low=0)
    seconds: float = option(3.0, doc="the most QPU time that one run may spend", low=0)
    solver: str | None = option(None, doc=SOLVER_DOC)
    profile: str | None = option(None, doc=PROFILE_DOC)
    timeout: float = option(300.0, doc=TIMEOUT_DOC, low=0.1, high=604_800)

    def connection(self, solver: Any, machine: "Machine") -> "Metered":
        from qkanc.solvers.dwave.annealer import Annealer
        from qkanc.solvers.dwave.device import Device
        from qkanc.solvers.dwave.limits import checked_limits
        from qkanc.solvers.dwave.metered import Budget

        return Annealer(
            f"qpu ({solver.name})",
            machine,
            Budget(self.jobs, self.seconds),
            Device.from_properties(solver.name, solver.properties),
            self.settings(**checked_limits(solver, self.annealing_time)),
        )


@dataclass(frozen=True)
class QpuSim(Annealing):
    """A simulated annealer: the embedding and chains of `qpu`, noise on every bias, then `neal`.

    It needs no account, and nothing in it is quantum.
    """

    name = "qpu_sim"
    is_simulation = True
    # Fewer reads than `qpu`: they are nearly free on a chip, but are most of a simulation's time.
    auto_reads: ClassVar[Mapping[Purpose, int]] = {"result": 100, "start": 20, "window": 20}

    reads: int | None = _reads("100, and 20 for a window or a BQM that windows follow")
    noise: float = option(
        0.02, doc="deviation of each bias, where couplings span ±1", low=0, high=1
    )
    topology: Literal["zephyr", "pegasus"] = option("zephyr", doc="the chip's graph")
    dead: float = option(0.02, doc="the share of qubits that do not work", low=0, high=0.5)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        from qkanc.solvers.dwave.annealer import Annealer
        from qkanc.solvers.dwave.device import model_device
        from qkanc.solvers.dwave.metered import Budget
        from qkanc.solvers.dwave.simulator import anneal

        device = model_device(self.topology, self.dead)
        yield Annealer(
            f"qpu_sim (simulated {device.name}, noise {self.noise:g})",
            lambda order: anneal(
                order.problem, order.parameters["num_reads"], self.noise, order.seed
            ),
            Budget(self.jobs),
            device,
            self.settings(),
        )


@dataclass(frozen=True)
class Hybrid(Remote):
    """Leap's hybrid BQM solver. It takes large BQMs whole, and charges seconds for each."""

    name = "hybrid"

    time_limit: float | None = option(None, doc="seconds for each job; auto: the least", low=0)
    jobs: int = option(20, doc=JOBS_DOC, low=1)
    seconds: float = option(60.0, doc="the most solver time that one run may spend", low=0)
    solver: str | None = option(None, doc=SOLVER_DOC)
    profile: str | None = option(None, doc=PROFILE_DOC)
    timeout: float = option(600.0, doc=TIMEOUT_DOC, low=0.1, high=604_800)

    def __post_init__(self) -> None:
        if self.time_limit is not None and self.time_limit >= self.timeout:
            raise InputError(
                f"a job of {self.time_limit:g} s outlasts a `timeout` of {self.timeout:g} s",
                hint="raise `timeout`",
            )

    def connection(self, solver: Any, machine: "Machine") -> "Metered":
        from qkanc.solvers.dwave.hybrid import HybridConnection
        from qkanc.solvers.dwave.metered import Budget

        budget = Budget(self.jobs, self.seconds, "hybrid solver time")
        label = f"hybrid ({solver.name})"
        return HybridConnection(label, machine, budget, solver.properties, self.time_limit)
