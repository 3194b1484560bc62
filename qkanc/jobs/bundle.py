"""Job bundles: a folder with all that is needed to submit one BQM, and to decode the answer.

job.json      the format's version, the solver with its options, the seed, and how to decode samples
problem.bqm   the BQM, in dimod's format
map.json      what each variable means
frame.qkm     the network, its lattice and its statistics; no rows
sent/         one file for each job that was submitted: its id, its embedding and its answer
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Place
from qkanc.base.files import write_text
from qkanc.base.threads import serial_blas
from qkanc.jobs.bqm_files import write_bqm
from qkanc.jobs.decoder import Decoder, write_frame
from qkanc.language import evaluate_builtin
from qkanc.lowering.windows import WindowBqm
from qkanc.solvers.dwave.declarations import Qpu, Remote
from qkanc.strategies.sampling import error_split, soundness, yardsticks
from qkanc.training.driver import Driver

if TYPE_CHECKING:
    import dimod

FORMAT = 1


def check_unsent(folder: Path) -> None:
    """Raise if this bundle was submitted, since replacing it would lose the answers."""
    if any((folder / "sent").glob("*.json")):
        raise InputError(
            "this job has been submitted, and compiling over it would lose its answer",
            Place(str(folder)),
            "name another folder with `-o`, or delete this one once it is fetched or cancelled",
        )


def write_bundle(
    folder: Path, driver: Driver, variables: Mapping[str, Any], window: WindowBqm | None
) -> None:
    """Bundle the task's exact BQM, or else this window around its rounded fit."""
    check_unsent(folder)
    task, plan, solver = driver.task, driver.finished_plan(), driver.task.recipe.solver
    lowered = window or driver.lower()
    with serial_blas:
        known = yardsticks(plan, task.recipe.seed)
    description = {
        "format": FORMAT,
        "solver": str(solver if isinstance(solver, Remote) else Qpu()),
        "yardsticks": known,
    }
    folder.mkdir(exist_ok=True)
    (folder / "job.json").unlink(missing_ok=True)  # written last, to mark the bundle as complete
    write_bqm(lowered.bqm, folder / "problem.bqm")
    write_text(folder / "map.json", json.dumps(variables, indent=1) + "\n")
    description |= write_frame(folder / "frame.qkm", driver, plan, lowered)
    write_text(folder / "job.json", json.dumps(description) + "\n")


@dataclass(frozen=True, eq=False)
class JobBundle(Decoder):
    """A bundle, read back."""

    folder: Path
    solver: Builtin
    yardsticks: tuple[float, float]

    def _add_figures(
        self, usage: dict[str, object], samples: "dimod.SampleSet", value: float
    ) -> None:
        if not self.window:
            usage |= soundness(self.products, list(self.bqm.variables), samples)
        usage["error"] = error_split(*self.yardsticks, value)


def find_bundle(folder: Path) -> Path:
    """The folder itself if it is a bundle, or else the only bundle in it."""
    given = str(folder)
    if (folder / "job.json").exists():
        return folder
    found = sorted(folder.glob("*.job"))
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"there are {len(found)} jobs here", Place(given), f"name one: {found[0]}")
    raise InputError("there is no job here", Place(given), "`qkanc compile --emit job` writes one")


def read_bundle(folder: Path, builtins: Sequence[type[Builtin]]) -> JobBundle:
    place, again = Place(str(folder)), "`qkanc compile --emit job` writes one"
    try:
        description = json.loads((folder / "job.json").read_bytes())
        if description["format"] != FORMAT:
            message = f"this job has format {description['format']}, and this qkanc reads {FORMAT}"
            raise InputError(message, place, "upgrade qkanc")
        decoder = Decoder.read(folder / "problem.bqm", folder / "frame.qkm", description, builtins)
        return JobBundle(
            **vars(decoder),
            folder=folder,
            solver=evaluate_builtin(decoder.frame.scope, description["solver"], "solver"),
            yardsticks=(float(description["yardsticks"][0]), float(description["yardsticks"][1])),
        )
    except InputError:
        raise
    except Exception:  # on a truncated file, dimod's reader may raise anything
        raise InputError("this is not a whole job bundle", place, again) from None
