"""What a model file says about training, in the form that a saved model keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError
from qkanc.data import Category, Pick
from qkanc.language.budget import Budget
from qkanc.language.notation import notation
from qkanc.language.spec import Spec
from qkanc.losses import Loss
from qkanc.lowering.penalty import Penalty
from qkanc.model.decision import Decision
from qkanc.model.schema import Schema
from qkanc.network.network import Network
from qkanc.solvers.contract import Solver
from qkanc.solvers.lattice import LatticeSolver
from qkanc.statistics.features import features_of, why_no_statistics

# For each output, the values that mark a row as wrong.
WildValues = Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class Term:
    """A term of the objective: the loss on a set, or a regulariser. A weight of None is `auto`."""

    kind: str
    weight: float | None
    set: str | None = None


@dataclass(frozen=True)
class Holdout:
    set: str
    fraction: float
    pick: Pick


@dataclass(frozen=True)
class Recipe:
    """How a model is trained: its objective, solver, seed and holdouts.

    `weight` is the column of row weights. A penalty of None is `auto`. A random holdout goes by the
    values in `hashed_columns`. `late_categories` are those that updates have added to each input.

    Training rows with `wild_targets` are left out. `target_ranges` hold all the other targets so
    far; they are kept only under the default objective, and mean that new rows are screened too.
    """

    terms: tuple[Term, ...]
    loss: Loss
    solver: Solver
    strategy: Builtin | None
    penalty: Penalty | None
    seed: int
    weight: str | None
    holdouts: tuple[Holdout, ...] = ()
    schema: Schema = field(default_factory=Schema)
    hashed_columns: tuple[str, ...] = ()
    late_categories: Mapping[str, tuple[Category, ...]] = field(default_factory=dict, hash=False)
    has_updates: bool = False  # whether its rows have changed since the first training
    wild_targets: WildValues = field(default_factory=dict, hash=False)
    target_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    budget: Budget | None = None
    decision: Decision = field(default_factory=Decision)

    @property
    def cut(self) -> float:
        """With two classes, the output above which the second is predicted."""
        return self.decision.cut(self.loss)

    @property
    def errors(self) -> list[Term]:
        """The terms that measure the loss on a set."""
        return [term for term in self.terms if term.set]

    @property
    def regularisers(self) -> list[Term]:
        return [term for term in self.terms if not term.set]

    def with_loss(self, loss: Loss) -> "Recipe":
        terms = tuple(replace(term, kind=loss.name) if term.set else term for term in self.terms)
        return replace(self, terms=terms, loss=loss)


def why_no_exact_statistics(network: Network, recipe: Recipe) -> tuple[str, str] | None:
    """Why the objective cannot be saved as statistics, and how to fix that; None if it can."""
    if not recipe.loss.is_squared_error:
        rates = ", with no `exposure`" * bool(network.target.exposure)
        return f"`{recipe.loss.name}` is not a sum of squares", f"minimize `mse` instead{rates}"
    return why_no_statistics(network.wiring) if features_of(network.wiring) is None else None


def recipe_of(spec: Spec, seed: int | None = None) -> Recipe:
    first, *others = (term for term in spec.objective if term.loss)
    assert first.loss
    if mixed := next((term for term in others if term.loss != first.loss), None):
        names = sorted([notation(first.loss), notation(mixed.loss)], reverse=True)
        message = f"`{'` and `'.join(names)}` read the output differently, so they cannot be added"
        raise InputError(message, mixed.place, "use one of them for every set")
    solve, threshold = spec.solve, spec.model and spec.model.threshold
    solver = solve.solver.value if solve.solver else LatticeSolver()
    strategy = solve.strategy.value if solve.strategy else None
    assert isinstance(solver, Solver)
    return Recipe(
        tuple(Term(term.kind, term.weight, term.set) for term in spec.objective),
        first.loss,
        solver,
        strategy,
        Penalty(solve.penalty.value, solve.penalty.times_largest) if solve.penalty else None,
        seed if seed is not None else solve.seed.value if solve.seed else 0,
        spec.data.weight.value if spec.data.weight else None,
        budget=spec.model.budget.value if spec.model and spec.model.budget else None,
        decision=Decision(threshold=threshold.value) if threshold else Decision(),
    )
