"""Job bundles: a folder with all that is needed to submit one BQM, and to decode the answer.

job.json      the format's version, the solver with its options, the seed, and how to decode samples
problem.bqm   the BQM, in dimod's format
map.json      what each variable means
frame.qkm     the network, its lattice and its statistics; no rows
sent/         one file for each job that was submitted: its id, its embedding and its answer
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Place
from qkanc.base.files import write_text
from qkanc.base.threads import serial_blas
from qkanc.fitting.candidates import best_of
from qkanc.fitting.monotone import hold_shapes
from qkanc.jobs.bqm_files import write_bqm
from qkanc.language import evaluate_builtin
from qkanc.lowering.bits import BitLayout
from qkanc.lowering.decoding import columns_of
from qkanc.lowering.windows import Moves, WindowBqm
from qkanc.model import model_file
from qkanc.model.fitted import Fitted
from qkanc.model.journal import Journal
from qkanc.objective.objective import Objective
from qkanc.retraining.updating import standing_task
from qkanc.solvers.coin_flips import flip_coins
from qkanc.solvers.dwave.declarations import Qpu, Remote
from qkanc.strategies.contract import Solution
from qkanc.strategies.sampling import error_split, note_broken_chains, soundness, yardsticks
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
    frame = driver.assemble(Solution(plan, plan.levels, "lattice", plan.journal))
    lowered, moves = window or driver.lower(), window and window.moves
    with serial_blas:
        known = yardsticks(plan, task.recipe.seed)
    description = {
        "format": FORMAT,
        "solver": str(solver if isinstance(solver, Remote) else Qpu()),
        "seed": task.recipe.seed,
        "constant": plan.objective.constant,
        "yardsticks": known,
        "products": lowered.products.tolist(),
        "window": moves and {"points": moves.points.tolist(), "moves": moves.strides.tolist()},
    }
    folder.mkdir(exist_ok=True)
    (folder / "job.json").unlink(missing_ok=True)  # written last, to mark the bundle as complete
    write_bqm(lowered.bqm, folder / "problem.bqm")
    write_text(folder / "map.json", json.dumps(variables, indent=1) + "\n")
    model_file.save(frame, folder / "frame.qkm")
    write_text(folder / "job.json", json.dumps(description) + "\n")


@dataclass(frozen=True, eq=False)
class JobBundle:
    """A bundle, read back."""

    folder: Path
    bqm: "dimod.BinaryQuadraticModel"
    frame: Fitted
    solver: Builtin
    seed: int
    constant: float
    yardsticks: tuple[float, float]
    products: np.ndarray
    window: Moves | None

    def _best(self, samples: "dimod.SampleSet", driver: Driver | None) -> tuple[np.ndarray, float]:
        frame, wiring, lattice = self.frame, self.frame.network.wiring, self.frame.lattice
        if self.window:
            candidates = np.vstack([frame.levels, self.window.decode(samples, frame.levels)])
        else:
            layout = BitLayout(wiring, lattice)
            bits = list(self.bqm.variables)[: len(layout.bits)]
            candidates = layout.decode(columns_of(samples, bits))
        if driver:
            objective = Objective(wiring, driver.loss, frame.weights, self.constant)
            with serial_blas:
                return best_of(objective, lattice, candidates)
        energies = np.append(frame.outcome.value, samples.record.energy)
        return hold_shapes(wiring, lattice, candidates[energies.argmin()]), float(energies.min())

    def model(self, samples: "dimod.SampleSet", label: str, usage: dict[str, object]) -> Fitted:
        """The best model among the samples."""
        frame, journal = self.frame, Journal(list(self.frame.outcome.stages))
        journal = journal if self.window else journal.without_results()
        driver = Driver(standing_task(frame)) if frame.statistics else None
        if not driver:
            journal.notes.append("with no rows at hand, the objective is the window's estimate")
        levels, value = self._best(samples, driver)
        flips = flip_coins(int(samples.record.num_occurrences.sum()), self.bqm, self.seed)
        usage["control"] = self._best(flips, driver)[1]
        journal.record(f"{'one window' if self.window else 'direct BQM'}: {label}", value)
        if not self.window:
            usage |= soundness(self.products, list(self.bqm.variables), samples)
        usage["error"] = error_split(*self.yardsticks, value)
        note_broken_chains(usage, journal)
        outcome = replace(
            frame.outcome,
            value=value,
            solver=label,
            stages=tuple(journal.stages),
            usage=usage,
            notes=tuple(journal.notes),
        )
        fitted = replace(frame, levels=levels, outcome=outcome)
        return driver.scored(fitted) if driver else fitted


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
    import dimod

    place, again = Place(str(folder)), "`qkanc compile --emit job` writes one"
    try:
        description = json.loads((folder / "job.json").read_bytes())
        if description["format"] != FORMAT:
            message = f"this job has format {description['format']}, and this qkanc reads {FORMAT}"
            raise InputError(message, place, "upgrade qkanc")
        with (folder / "problem.bqm").open("rb") as file:
            bqm = dimod.BinaryQuadraticModel.from_file(file)
        frame, moves = model_file.load(folder / "frame.qkm", builtins), description["window"]
        return JobBundle(
            folder,
            bqm,
            frame,
            evaluate_builtin(frame.scope, description["solver"], "solver"),
            int(description["seed"]),
            float(description["constant"]),
            (float(description["yardsticks"][0]), float(description["yardsticks"][1])),
            np.array(description["products"], np.int64).reshape(-1, 3),
            moves
            and Moves(list(bqm.variables), np.array(moves["points"]), np.array(moves["moves"])),
        )
    except InputError:
        raise
    except Exception:  # on a truncated file, dimod's reader may raise anything
        raise InputError("this is not a whole job bundle", place, again) from None
