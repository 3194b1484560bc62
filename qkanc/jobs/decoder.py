"""What is stored beside a BQM so that its samples become a model, with no model file or rows.

That is a frame, which is a saved model whose levels the samples replace, and a few JSON fields.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.base.builtin import Builtin
from qkanc.base.threads import serial_blas
from qkanc.fitting.candidates import best_of
from qkanc.fitting.monotone import hold_shapes
from qkanc.fitting.planning import Plan
from qkanc.lowering.bits import BitLayout
from qkanc.lowering.decoding import columns_of, with_products
from qkanc.lowering.quadratise import Lowered
from qkanc.lowering.windows import Moves, WindowBqm
from qkanc.model import model_file
from qkanc.model.fitted import Fitted
from qkanc.model.journal import Journal
from qkanc.objective.objective import Objective
from qkanc.retraining.updating import standing_task
from qkanc.solvers.coin_flips import flip_coins
from qkanc.solvers.contract import Start
from qkanc.strategies.contract import Solution
from qkanc.strategies.sampling import note_broken_chains
from qkanc.training.driver import Driver

if TYPE_CHECKING:
    import dimod

# Counts can stand for any number of reads, and each of the control's has to be scored.
MOST_FLIPS = 100_000


def write_frame(path: Path, driver: Driver, plan: Plan, lowered: Lowered) -> dict[str, Any]:
    """Save the frame of a BQM on this plan's lattice, and return the fields that go with it."""
    model_file.save(driver.assemble(Solution(plan, plan.levels, "lattice", plan.journal)), path)
    moves = lowered.moves if isinstance(lowered, WindowBqm) else None
    return {
        "seed": driver.task.recipe.seed,
        "constant": plan.objective.constant,
        "products": lowered.products.tolist(),
        "window": moves and {"points": moves.points.tolist(), "moves": moves.strides.tolist()},
    }


@dataclass(frozen=True, eq=False)
class Decoder:
    """A BQM with its frame, read back."""

    bqm: "dimod.BinaryQuadraticModel"
    frame: Fitted
    seed: int
    constant: float
    products: np.ndarray
    window: Moves | None

    @staticmethod
    def read(
        bqm_path: Path,
        frame_path: Path,
        fields: Mapping[str, Any],
        builtins: Sequence[type[Builtin]],
    ) -> "Decoder":
        """`fields` are those of `write_frame`. A damaged file may raise anything."""
        import dimod

        with bqm_path.open("rb") as file:
            bqm = dimod.BinaryQuadraticModel.from_file(file)
        moves = fields["window"]
        return Decoder(
            bqm,
            model_file.load(frame_path, builtins),
            int(fields["seed"]),
            float(fields["constant"]),
            np.array(fields["products"], np.int64).reshape(-1, 3),
            moves
            and Moves(list(bqm.variables), np.array(moves["points"]), np.array(moves["moves"])),
        )

    @property
    def bits(self) -> list[str]:
        """The BQM's variables, less the auxiliaries."""
        return list(self.bqm.variables)[: self.bqm.num_variables - len(self.products)]

    @property
    def start(self) -> Start:
        """The frame's own model as a sample, for a warm start."""
        if self.window:
            return None
        bits = BitLayout(self.frame.network.wiring, self.frame.lattice).encode(self.frame.levels)
        return dict(zip(self.bqm.variables, with_products(bits, self.products), strict=True))

    def _best(self, samples: "dimod.SampleSet", driver: Driver | None) -> tuple[np.ndarray, float]:
        frame, wiring, lattice = self.frame, self.frame.network.wiring, self.frame.lattice
        bits = columns_of(samples, self.bits)
        if self.window:
            candidates = np.vstack([frame.levels, self.window.decode(samples, frame.levels)])
        else:
            candidates = BitLayout(wiring, lattice).decode(bits)
        if driver:
            objective = Objective(wiring, driver.loss, frame.weights, self.constant)
            with serial_blas:
                return best_of(objective, lattice, candidates)
        energies = np.append(frame.outcome.value, self.bqm.energies((bits, self.bits)))
        return hold_shapes(wiring, lattice, candidates[energies.argmin()]), float(energies.min())

    def model(self, samples: "dimod.SampleSet", label: str, usage: dict[str, object]) -> Fitted:
        """The best model among the samples. Its `usage` gains what as many coin flips reach."""
        frame, journal = self.frame, Journal(list(self.frame.outcome.stages))
        journal = journal if self.window else journal.without_results()
        driver = Driver(standing_task(frame)) if frame.statistics else None
        if not driver:
            journal.notes.append("with no rows at hand, the objective is the window's estimate")
        levels, value = self._best(samples, driver)
        if self.window and np.array_equal(levels, frame.levels):
            journal.notes.append("no answer improves on the window's start, so that is the model")
        start = self.start if usage.get("warm_start") else None
        reads = min(int(samples.record.num_occurrences.sum()), MOST_FLIPS)
        flips = flip_coins(reads, self.bqm, self.seed, start)
        usage["control"] = self._best(flips, driver)[1]
        journal.record(f"{'one window' if self.window else 'direct BQM'}: {label}", value)
        self._add_figures(usage, samples, value)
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
        if frame.memory:  # its offsets lead to the continuous fit, which has not moved
            offsets = (frame.memory.offsets + frame.points - fitted.points).astype(np.float32)
            fitted = replace(fitted, memory=replace(frame.memory, offsets=offsets))
        return driver.scored(fitted) if driver else fitted

    def _add_figures(
        self, usage: dict[str, object], samples: "dimod.SampleSet", value: float
    ) -> None:
        usage.setdefault("reads", int(samples.record.num_occurrences.sum()))
