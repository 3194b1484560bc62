"""The built-in solvers `qpu`, `qpu_sim` and `hybrid`, and their options."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from qkanc.base.builtin import option
from qkanc.base.errors import InputError
from qkanc.solvers.contract import Connection, Purpose, Sampler
from qkanc.solvers.dwave.schedules import USUAL_TIME, check_points, ramps, schedule_parameters

if TYPE_CHECKING:
    from qkanc.solvers.dwave.annealer import Settings
    from qkanc.solvers.dwave.journal import Journalled
    from qkanc.solvers.dwave.metered import Metered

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
    reverse: bool = option(
        False, by_name=True, doc="begin at the current model, go back to `pause_at`, and return"
    )
    pause: float = option(0.0, by_name=True, doc="microseconds to wait at `pause_at`", low=0)
    pause_at: float = option(
        0.4,
        by_name=True,
        doc="s, the share of the anneal, at its pause or turn",
        low=0.01,
        high=0.99,
    )
    schedule: tuple[tuple[float, float], ...] | None = option(
        None,
        by_name=True,
        doc="points of [microseconds, s], in place of those three; from s = 1 it reverses",
    )

    def __post_init__(self) -> None:
        if self.schedule is not None:
            check_points(self.schedule)
            if self.reverse or self.pause or getattr(self, "annealing_time", None):
                raise InputError(
                    "a `schedule` is the whole anneal",
                    hint="leave it out, or else `reverse`, `pause` and `annealing_time`",
                )
        if self.pause_at != Annealing.pause_at and not (self.reverse or self.pause):
            raise InputError(
                "`pause_at` does nothing alone", hint="add `pause` or `reverse = true`"
            )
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

    def anneal(self, time: float | None = None) -> dict[str, Any]:
        """Ocean's parameters for the course of an anneal, which would take `time` if plain."""
        if self.schedule:
            return schedule_parameters(self.schedule)
        if self.reverse or self.pause:
            pace = USUAL_TIME if time is None else time
            return schedule_parameters(ramps(pace, self.pause_at, self.pause, self.reverse))
        return {} if time is None else {"annealing_time": time}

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

    @contextmanager
    def machine(self) -> Iterator["Journalled"]:
        """Open Ocean's sampler, as its configuration says."""
        from qkanc.solvers.dwave.configuration import configured
        from qkanc.solvers.dwave.journal import Journalled
        from qkanc.solvers.dwave.service import Service

        service = Service(configured(self.timeout, self.profile, self.solver), self.timeout)
        with service.sampler(self.name) as sampler:
            yield Journalled(service, sampler)

    @abstractmethod
    def connection(self, machine: "Journalled", **parameters: Any) -> "Metered":
        """A connection that prepares jobs for the machine, which also get Ocean's `parameters`."""

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self.machine() as machine:
            yield self.connection(machine)


@dataclass(frozen=True)
class Qpu(Annealing, Remote):
    """A D-Wave quantum annealer, reached through Ocean's usual configuration."""

    name = "qpu"

    annealing_time: float | None = option(None, doc="microseconds; auto: the solver's", low=0)
    seconds: float = option(3.0, doc="the most QPU time that one run may spend", low=0)
    solver: str | None = option(None, doc=SOLVER_DOC)
    profile: str | None = option(None, doc=PROFILE_DOC)
    timeout: float = option(300.0, doc=TIMEOUT_DOC, low=0.1, high=604_800)

    def connection(self, machine: "Journalled", **parameters: Any) -> "Metered":
        from qkanc.solvers.dwave.annealer import Annealer
        from qkanc.solvers.dwave.device import Device
        from qkanc.solvers.dwave.limits import checked_limits
        from qkanc.solvers.dwave.metered import Budget

        sampler, solver = machine.sampler, machine.sampler.solver
        scaling = {"auto_scale": False} if "auto_scale" in solver.parameters else {}  # done here
        parameters = scaling | self.anneal(self.annealing_time) | parameters
        return Annealer(
            f"qpu ({solver.name})",
            machine,
            Budget(self.jobs, self.seconds),
            Device.from_properties(solver.name, solver.properties),
            self.settings(parameters=parameters, **checked_limits(sampler, parameters)),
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
    dead_couplers: int = option(
        17, doc="how many couplers between working qubits do not work", low=0, high=5000
    )

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        from qkanc.solvers.dwave.annealer import Annealer
        from qkanc.solvers.dwave.device import model_device
        from qkanc.solvers.dwave.metered import Budget
        from qkanc.solvers.dwave.simulator import anneal

        device = model_device(self.topology, self.dead, self.dead_couplers)
        yield Annealer(
            f"qpu_sim (simulated {device.name}, noise {self.noise:g})",
            lambda order: anneal(order.problem, order.parameters, self.noise, order.seed),
            Budget(self.jobs),
            device,
            self.settings(parameters=self.anneal()),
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

    def connection(self, machine: "Journalled", **parameters: Any) -> "Metered":
        from qkanc.solvers.dwave.hybrid import HybridConnection
        from qkanc.solvers.dwave.metered import Budget

        budget = Budget(self.jobs, self.seconds, "hybrid solver time")
        solver = machine.sampler.solver
        label = f"hybrid ({solver.name})"
        return HybridConnection(
            label, machine, budget, solver.properties, self.time_limit, parameters
        )
