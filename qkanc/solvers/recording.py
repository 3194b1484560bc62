"""Keep every BQM, sample set and seed of a run, and replay them with no sampler.

A recording is a file of JSON lines: a header, then one line for each thing the run asked. Each is
flushed as it happens, so an interrupted run keeps what it had.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from qkanc.base.errors import InputError, Place, QkancError
from qkanc.base.files import PathLike
from qkanc.solvers.contract import (
    Bqms,
    Connection,
    Observer,
    Purpose,
    Sampler,
    Solver,
    Start,
    WindowPlan,
)

if TYPE_CHECKING:
    import dimod

FORMAT, VERSION = "qkanc recording", 1
SAME_RUN = "give the model file, data, `--set`, `--strategy` and `--seed` of the recorded run"


def with_recording(solver: Solver, record: PathLike | None, replay: PathLike | None) -> Solver:
    """The solver as it is, or recorded, or replaced by a recording."""
    if replay is not None:
        solver = Replayed(Path(replay))
    if record is None:
        return solver
    if not isinstance(solver, Sampler):
        raise InputError(f"`{solver}` has no BQMs to record", hint="use a sampler, such as `neal`")
    return Recorded(solver, Path(record))


@dataclass(frozen=True)
class Recorded(Sampler):
    """A sampler whose every job is also written to a new file."""

    name = "recorded"

    sampler: Sampler
    path: Path

    def __str__(self) -> str:
        return str(self.sampler)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self.sampler.connect() as connection:
            try:
                file = open(self.path, "x", encoding="utf-8")  # noqa: SIM115
            except OSError as error:
                raise InputError(
                    f"cannot start a recording here: {error.strerror}",
                    Place(str(self.path)),
                    "name a new file in a writable folder; a recording is never overwritten",
                ) from None
            try:
                with file:
                    yield _Recorder(connection, file)
            finally:
                if not connection.usage()["jobs"]:  # it would only be in the next run's way
                    self.path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Replayed(Sampler):
    """The answers of a recording, given again for the same BQMs."""

    name = "replay"

    path: Path

    def __str__(self) -> str:
        return f"replay of {self.path}"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            file = open(self.path, "rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(
                f"cannot read this recording: {error.strerror}", Place(str(self.path))
            ) from None
        with file:
            yield _Player(self.path, iter(file))


class _Recorder(Observer):
    def __init__(self, inner: Connection, file: TextIO) -> None:
        super().__init__(inner)
        self._file = file
        self._write(format=FORMAT, version=VERSION, label=inner.label)

    def _write(self, **fields: Any) -> None:
        state = {"jobs_left": self._inner.jobs_left, "usage": self._inner.usage()}
        try:
            self._file.write(json.dumps(fields | state) + "\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise QkancError(
                f"cannot add to this recording: {error.strerror}", Place(str(self._file.name))
            ) from None

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        plan = self._inner.plan_windows(wanted_variables, few_bits)
        self._write(call="plan_windows", plan=asdict(plan))
        return plan

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        reason = self._inner.refusal(bqm)
        self._write(call="refusal", reason=reason)
        return reason

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        import dimod

        answers = self._inner.sample(bqms, seed, purpose, start)
        # A sampler's `info` may hold anything, JSON or not.
        bare = [dimod.SampleSet(a.record, a.variables, {}, a.vartype) for a in answers]
        self._write(
            call="sample",
            seed=seed,
            bqms=[bqm.to_serializable() for bqm in bqms],
            samples=[answer.to_serializable() for answer in bare],
        )
        return answers


class _Player(Connection):
    def __init__(self, path: Path, lines: Iterator[bytes]) -> None:
        self._path, self._lines, self._number = path, lines, 0
        with self._reading():
            self._line = json.loads(next(lines, b""))
            if self._line["format"] != FORMAT:
                raise ValueError
            if self._line["version"] != VERSION:
                raise self._error("a newer qkanc made this recording", "upgrade qkanc")
            self._label = f"{self._line['label']}, replayed"
            self._take_state()

    def _take_state(self) -> None:
        self._left, self._usage = int(self._line["jobs_left"]), dict(self._line["usage"])

    def _error(self, message: str, hint: str) -> InputError:
        return InputError(message, Place(str(self._path), self._number), hint)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._number += 1
        try:
            yield
        except QkancError:
            raise
        except (ValueError, KeyError, TypeError, IndexError):
            raise self._error(
                "this is not a whole qkanc recording", "`qkanc run --record FILE` makes one"
            ) from None

    @contextmanager
    def _next(self, call: str) -> Iterator[dict[str, Any]]:
        with self._reading():
            if (text := next(self._lines, None)) is None:
                raise QkancError("the recorded run stopped here", Place(str(self._path)))
            self._line = json.loads(text)
            if self._line["call"] != call:
                raise self._error("this run differs from the recorded one", SAME_RUN)
            self._take_state()
            yield self._line

    @property
    def label(self) -> str:
        return self._label

    @property
    def jobs_left(self) -> int:
        return self._left

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        with self._next("plan_windows") as line:
            return WindowPlan(**line["plan"])

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        with self._next("refusal") as line:
            return line["reason"]

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        import dimod

        with self._next("sample") as line:
            recorded = list(map(dimod.BinaryQuadraticModel.from_serializable, line["bqms"]))
            alike = len(recorded) == len(bqms) and all(map(_alike, recorded, bqms))
            if line["seed"] != seed or not alike:
                raise self._error("this run's BQMs differ from the recorded ones", SAME_RUN)
            return list(map(dimod.SampleSet.from_serializable, line["samples"]))

    def usage(self) -> dict[str, object]:
        return self._usage | {"replayed": True}


def _alike(first: "dimod.BinaryQuadraticModel", second: "dimod.BinaryQuadraticModel") -> bool:
    """Whether two BQMs are equal but for the last digits, which differ between processors."""
    if set(first.variables) != set(second.variables):
        return False

    def largest(bqm: "dimod.BinaryQuadraticModel") -> float:
        linear, (_, _, quadratic), _ = bqm.to_numpy_vectors(sort_labels=False)
        return max(abs(linear).max(initial=0.0), abs(quadratic).max(initial=0.0))

    return largest(first - second) <= 1e-6 * largest(first)
