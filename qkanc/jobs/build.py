"""A build folder: a model's BQM, its variables' meaning, its size, its frame, and any stage.

A model that has no exact BQM is built as the first window of the stepwise strategy.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.base.files import replacing, write_text
from qkanc.base.threads import serial_blas
from qkanc.jobs import ENDINGS
from qkanc.jobs.bqm_files import exact_variables, window_variables, write_bqm
from qkanc.jobs.build_decoder import write_decoder
from qkanc.jobs.bundle import write_bundle
from qkanc.jobs.llvm_listing import kernel_listing
from qkanc.jobs.lp_file import highs_options, lp_lines
from qkanc.jobs.problem_files import ising_lines, pauli_lines, qubo_lines
from qkanc.lowering.printing import hubo_lines, polynomial_lines, window_lines
from qkanc.lowering.quadratise import Lowered
from qkanc.lowering.stamps import stamp_in, stamp_of, unstamped
from qkanc.lowering.windows import WindowBqm
from qkanc.network.network import Network
from qkanc.solvers.contract import Solver, chip_window
from qkanc.solvers.dwave.declarations import Annealing, Hybrid, Qpu
from qkanc.strategies.stepwise import Stepwise
from qkanc.strategies.window_search import first_window, whole_window
from qkanc.training.driver import Driver

_WINDOW_VARIABLES = 128
_WRITERS = {
    "hubo": hubo_lines,
    "qubo": qubo_lines,
    "lp": lp_lines,
    "ising": ising_lines,
    "pauli": pauli_lines,
}


@dataclass(frozen=True)
class Build:
    """A finished build. `report` is the size file's content, and `paths` has each file by kind.

    `stale` lists the files for solvers that an earlier build left, of a BQM with other labels.
    """

    report: dict[str, Any]
    paths: dict[str, str]
    network: Network
    stale: list[str]


def write_build(
    driver: Driver, folder: Path, stem: str, emit: Collection[str], topology: str | None
) -> Build:
    """Write the build folder. With a `topology`, the report says if the BQM fits such a chip."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file", Place(str(folder)), "name a folder to write into")
    task, is_job = driver.task, "job" in emit
    chip = _chip(task.recipe.solver, is_job, topology)
    is_stepwise_job = is_job and isinstance(task.recipe.strategy, Stepwise)
    if is_stepwise_job and task.recipe.strategy != Stepwise():
        message = "a job is one window, which from a random start would train nothing"
        raise InputError(message, hint="use `--strategy stepwise`, or `qkanc run`")
    window = _first_window(driver, chip) if is_stepwise_job or task.why_no_bqm() else None
    lowered: Lowered = window or driver.lower()
    plan = driver.finished_plan(needs_fit=window is not None)
    network = driver.network_of(plan)
    if window:
        stem = f"{stem}.window"
        variables = window_variables(network, plan.lattice, plan.levels, window)
    else:
        variables = exact_variables(network, driver.lower())
    report: dict[str, Any] = lowered.size() | {
        "exact": window is None,
        "objective": {"lower_bound": driver.loss.lower_bound},
        "retrainable": True,
    }
    if chip:
        report |= _fit_on_chip(driver, lowered, chip, is_job, topology)

    folder.mkdir(parents=True, exist_ok=True)
    paths = {kind: str(folder / f"{stem}.{ENDINGS[kind]}") for kind in ["bqm", *emit]}
    paths |= {kind: str(folder / f"{stem}.{kind}.json") for kind in ("map", "size")}
    if is_job:  # first, since it may refuse
        write_bundle(Path(paths["job"]), driver, variables, window)
    write_bqm(lowered.bqm, paths["bqm"])
    paths["frame"] = str(write_decoder(Path(paths["bqm"]), driver, plan, lowered))
    write_text(paths["map"], json.dumps(variables, indent=1) + "\n")
    write_text(paths["size"], json.dumps(report, indent=2) + "\n")
    for kind in set(emit) - {"bqm", "job"}:
        with replacing(paths[kind]) as stream:
            stream.writelines(
                f"{line}\n".encode() for line in _lines(kind, driver, network, lowered)
            )
    if "lp" in emit:
        paths["highs"] = str(folder / f"{stem}.highs.txt")
        write_text(paths["highs"], highs_options(report["coefficients"]["largest"]))
    others = (folder / f"{stem}.{ENDINGS[kind]}" for kind in _WRITERS)
    stale = [str(path) for path in others if _is_stale(path, stamp_in(lowered.labels))]
    return Build(report, paths, network, stale)


def _is_stale(path: Path, stamp: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return stamp.encode() not in file.read(1000)


def _chip(solver: Solver, is_job: bool, topology: str | None) -> Annealing | None:
    """The options of the annealer that the BQM is meant for, if it is meant for one."""
    if isinstance(solver, Annealing):
        return solver
    return Qpu() if topology or (is_job and not isinstance(solver, Hybrid)) else None


def _fit_on_chip(
    driver: Driver, lowered: Lowered, chip: Annealing, is_job: bool, topology: str | None
) -> dict[str, Any]:
    """Report whether the BQM fits a chip. A job defaults to Zephyr, whose cliques are largest."""
    from qkanc.solvers.dwave.fit import topology_fit, topology_report

    if topology:
        plan = driver.finished_plan()
        size = min(whole_window(plan.lattice), chip_window(chip.window, plan.has_few_bits))
        best = None if isinstance(lowered, WindowBqm) else plan.value
        fit = topology_report(lowered.bqm, topology, chip, size, best)
        return {"topology": fit} | ({"fits_chip": bool(fit["fits"])} if is_job else {})
    if not is_job:
        return {}
    is_small = lowered.bqm.num_variables <= (chip.comfortable_variables or 0)
    return {"fits_chip": is_small or topology_fit(lowered.bqm, "zephyr").fits}


def _first_window(driver: Driver, chip: Annealing | None) -> WindowBqm:
    plan = driver.finished_plan()
    variables = chip_window(chip.window, plan.has_few_bits) if chip else _WINDOW_VARIABLES
    if not plan.lattice.top.any():
        raise InputError("`edges` has switched every curve off", hint="lower its weight")
    seed = driver.task.recipe.seed
    with serial_blas:
        window = first_window(plan.objective, plan.lattice, plan.levels, variables, seed)
    meaning = plan.levels, window.moves.points, window.moves.strides
    return window.stamped(stamp_of(driver.network_of(plan), plan.lattice, *meaning))


def _lines(kind: str, driver: Driver, network: Network, lowered: Lowered) -> Iterable[str]:
    if kind == "torch":
        from qkanc.export.torch_module import torch_source, untrained

        return [torch_source(*untrained(driver)).rstrip()]
    if kind == "ir" and isinstance(lowered, WindowBqm):
        plan = driver.finished_plan()
        return window_lines(network, plan.lattice, plan.levels, lowered)
    if kind == "ir":
        return map(unstamped, polynomial_lines(network, driver.lower()))
    return [kernel_listing(driver.task)] if kind == "llvm" else _WRITERS[kind](lowered)
