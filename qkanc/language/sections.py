"""The `data`, `minimize` and `solve` statements."""

import math
from dataclasses import fields, replace
from typing import Any

from qkanc.base.errors import Located, Place
from qkanc.language import syntax
from qkanc.language.arithmetic import terms_of
from qkanc.language.evaluator import Evaluator, Frame
from qkanc.language.problems import Problems, Reported, attempt, each
from qkanc.language.sample import Sample
from qkanc.language.signatures import Type, type_of
from qkanc.language.spec import (
    DataSpec,
    HoldoutSpec,
    PenaltySpec,
    SetSpec,
    SolveSpec,
    TableSpec,
    TermSpec,
)
from qkanc.language.syntax import SET_NAMES
from qkanc.language.values import Value, describe, is_word
from qkanc.language.vocabulary import DataBlock, DataSet, SolveBlock, TableCall
from qkanc.losses import Loss
from qkanc.losses.deviance import Poisson
from qkanc.losses.squared import Mse

_ROWS, _TERM, _TEXT = type_of(DataSet), Type("builtin", label="term"), type_of(str)
_COLUMN_SETTINGS = "weight", "exposure"
_PENALTY = Type("union", (Type("float"), Type("words", words=("largest",)), Type("auto")))


def data_set(value: Value, what: str, evaluator: Evaluator) -> SetSpec:
    if isinstance(value.data, Sample):
        return value.data
    if isinstance(value.data, str):
        hint = 'to read a file, write `table("...")`'
        evaluator.problems.fail(f"{what} must be a data set, not text", value.place, hint)
    if is_word(value, "sample"):
        hint = "write `sample(1000) { x ~ uniform(0, 1) }`"
        evaluator.problems.fail("`sample` needs a block of columns", value.place, hint)
    rows = evaluator.convert(value, _ROWS, what)
    if isinstance(rows, TableCall):
        others = ((each, getattr(rows, each.name)) for each in fields(rows)[3:])
        given = tuple((each.name, own) for each, own in others if own != each.default)
        return TableSpec(rows.path, rows.columns, rows.skip, value.place, given)
    return HoldoutSpec(rows.fraction, rows.pick, value.place, rows.refit)


def check_data(section: syntax.Section, evaluator: Evaluator, frame: Frame) -> DataSpec:
    problems = evaluator.problems
    sets: dict[str, SetSpec] = {}
    columns = dict.fromkeys(_COLUMN_SETTINGS)
    given = evaluator.settings([_column_as_text(each) for each in section.body], "data", frame)
    attempt(evaluator.build, DataBlock, given, section.place)
    for name, _, value in given:
        if value is None or is_word(value, "auto"):
            continue
        if name in columns:
            columns[name] = attempt(
                evaluator.convert, value, Type("located", (_TEXT,)), f"`{name}`"
            )
        elif name in SET_NAMES and (rows := attempt(data_set, value, f"`{name}`", evaluator)):
            sets[name] = rows
    holdouts = [rows for rows in sets.values() if isinstance(rows, HoldoutSpec)]
    if isinstance(train := sets.get("train"), HoldoutSpec):
        hint = "a holdout takes its rows from `train`; use it for `validation` or `test`"
        problems.add("`train` cannot be a holdout", train.place, hint)
    elif isinstance(own := sets.get("validation"), HoldoutSpec) and own.refit:
        problems.add("only `test` can be a holdout with `refit`", own.place, "leave it out here")
    elif sum(rows.fraction for rows in holdouts) >= 1:
        hint = "their shares must add up to less than 1"
        problems.add("the holdouts leave no rows to train on", holdouts[-1].place, hint)
    return DataSpec(sets, **columns)


def _column_as_text(statement: syntax.Statement) -> syntax.Statement:
    """In `weight = COLUMN` the name is the column's, whatever else has that name."""
    if isinstance(statement, syntax.Setting) and statement.name.text in _COLUMN_SETTINGS:
        value = statement.value
        if isinstance(value, syntax.Name):
            return statement._replace(value=syntax.Constant(value.text, value.place))
    return statement


def default_objective(place: Place, data: DataSpec) -> tuple[TermSpec, ...]:
    loss = Poisson() if data.exposure else Mse()
    return TermSpec(loss.name, 1.0, "train", place, loss), TermSpec("roughness", None, None, place)


def check_exposure(data: DataSpec, objective: tuple[TermSpec, ...], problems: Problems) -> None:
    other = next((each.loss for each in objective if each.loss), None)
    if data.exposure and other and not other.takes_exposure:
        hint = "minimize `poisson(train)`, or make the column an input or the `weight`"
        problems.add(f"`{other.name}` takes no `exposure`", data.exposure.place, hint)


def check_objective(
    statement: syntax.Minimize, evaluator: Evaluator, frame: Frame
) -> tuple[TermSpec, ...]:
    fail = evaluator.problems.fail
    value = evaluator.evaluate(statement.value, frame)
    if (weighted := terms_of(value)) is None:
        hint = "write a sum such as `mse(train) + 1e-4 * roughness`"
        fail(f"an objective is made of terms, not {describe(value)}", value.place, hint)
    terms: dict[tuple[Loss | str, str | None], TermSpec] = {}
    for term in each(lambda pair: _term(*pair, evaluator), weighted):
        if earlier := terms.get((term.loss or term.kind, term.set)):
            if earlier.weight is None or term.weight is None:
                fail(f"`{term.kind}` is given twice, once with `auto`", term.place, "remove one")
            term = replace(earlier, weight=earlier.weight + term.weight)
        terms[term.loss or term.kind, term.set] = term
    if not any(term.set and term.weight for term in terms.values()):
        fail("this objective does not measure the error", value.place, "add `mse(train)`")
    return tuple(terms.values())


def _term(weight: float | None, value: Value, evaluator: Evaluator) -> TermSpec:
    fail = evaluator.problems.fail
    for argument in value.data.arguments or ():
        if argument.value and is_word(argument.value, "test"):
            hint = "a model fitted to its test rows cannot be scored on them; use `validation`"
            fail("`test` cannot be part of the objective", argument.value.place, hint)
    term = evaluator.convert(value, _TERM, "each part of the objective")
    rows = term.set if isinstance(term, Loss) else None
    if weight is None and rows:
        hint = "`auto` weighs `roughness`, `ridge` or `edges` against the error"
        fail(f"the weight of `{term.name}` cannot be `auto`", value.place, hint)
    if weight is not None and not 0 <= weight < math.inf:
        message = f"the weight of `{term.name}` must be a number from 0 up, not {weight:g}"
        fail(message, value.place, "terms are added, and each is made small")
    loss = replace(term, set="train") if rows else None
    return TermSpec(term.name, weight, rows, value.place, loss)


def check_solve(section: syntax.Section, evaluator: Evaluator, frame: Frame) -> SolveSpec:
    given = evaluator.settings(section.body, "solve", frame)
    block = attempt(evaluator.build, SolveBlock, given, section.place)
    penalty = next((each.value for each in given if each.name == "penalty"), None)
    checked = penalty and _penalty(penalty, evaluator)
    if block is None:
        raise Reported
    return SolveSpec(block.solver, block.strategy, checked, block.seed)


def _penalty(value: Value, evaluator: Evaluator) -> PenaltySpec | None:
    terms = terms_of(value) or []
    factor, base = terms[0] if len(terms) == 1 and terms[0][0] is not None else (1.0, value)
    amount = evaluator.convert(base, _PENALTY, "`penalty`")
    if amount is None:
        return None
    size: Any = factor if amount == "largest" else amount
    if not 0 < size < math.inf:
        hint = "leave it out, and one is chosen that provably keeps the best model"
        evaluator.problems.fail(f"`penalty` must be above 0, not {size:g}", value.place, hint)
    return PenaltySpec(size, amount == "largest", value.place)


def check_search(section: syntax.Section, evaluator: Evaluator, frame: Frame) -> Located[Any]:
    block = evaluator.vocabulary.blocks.get("search")
    if block is None:
        evaluator.problems.fail("circuit search is not available here", section.place)
    given = evaluator.settings(section.body, "search", frame)
    complete = not any(isinstance(statement, syntax.Broken) for statement in section.body)
    return Located(evaluator.build(block, given, section.place, complete), section.place)
