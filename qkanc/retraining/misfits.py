"""New rows that do not fit the model's domains or categories."""

from collections.abc import Iterator

import numpy as np

from qkanc.base.errors import Diagnostic, InputError, Place
from qkanc.data import Category, CategorySummary, NumberSummary, Text
from qkanc.model.ledger import Ledger
from qkanc.network.network import Network, spell
from qkanc.network.rows import UNKNOWN, Tally, category_codes, codes_of_values, count_lines
from qkanc.network.scaling import value_at
from qkanc.retraining.intake import Intake
from qkanc.statistics.totals import Totals

# A row is far outside a domain if its scaled value is more than this beyond [0, 1].
FAR = 0.1
# The share of the weight that clamped rows may have.
_MOST_CLAMPED = 0.05
_WHY_CLAMPED = (
    "a domain does not grow for a few far cells or one far value, for `gaussian`, `base = silu` or "
    "`fourier` with no period, or past the limits"
)


def rows_warnings(tally: Tally, place: Place) -> Iterator[Diagnostic]:
    if tally.clamped:
        yield Diagnostic(
            f"{tally.clamped:,} of {tally.rows:,} rows lie outside the model's domains, and "
            "were clamped to them",
            place,
            f"{_WHY_CLAMPED}; nor under `--clamp`, or by a little in a model without statistics",
        )
    yield from (Diagnostic(line, place) for line in count_lines({"far": tally.far}))
    if tally.unknown_level:
        message = f"{tally.unknown_level:,} held-out rows have a category that the model lacks"
        yield Diagnostic(message + ", and are scored as its commonest or as empty", place)


def straight_notes(network: Network, intake: Intake) -> Iterator[Diagnostic]:
    """A note for each input with `beyond = line` that has mostly left its domain."""
    columns = [
        e for e in network.inputs if e.kind == "number" and e.name in network.extended_inputs
    ]
    summaries = intake.undivided().survey().columns if columns else {}
    for each in columns:
        summary, room = summaries[each.name], FAR * (each.high - each.low)
        assert isinstance(summary, NumberSummary)
        cells = summary.sample
        if 2 * np.sum((cells < each.low - room) | (cells > each.high + room)) > len(cells):
            yield Diagnostic(
                f"most of these rows have `{each.name}` beyond {each.span}, where its curves stay "
                "straight under `beyond = line`",
                intake.place,
                f"to let them bend there, declare `{each.name} in [LOW, HIGH]` and train again",
            )


def new_categories(network: Network, intake: Intake) -> dict[str, list[Category]]:
    """The categories in these rows that the model lacks, by input, with rare spellings merged."""
    classes = [each for each in network.inputs if each.categories]
    summaries = intake.undivided().survey([each.name for each in classes]).columns
    found = {}
    for each in classes:
        summary = summaries[each.name]
        assert isinstance(summary, CategorySummary)
        cells = np.array(list(summary.counts), object)
        if new := cells[codes_of_values(cells.tolist(), each.categories) == UNKNOWN].tolist():
            found[each.name] = new
    return found


def newly_empty(network: Network, intake: Intake) -> list[str]:
    """The inputs that are empty in some of these rows, and have no value for that."""
    summaries = intake.undivided().survey().columns
    return [e.name for e in network.inputs if summaries[e.name].empty and not e.has_empty]


def new_category_error(network: Network, name: str, intake: Intake) -> InputError:
    """The error for the first cell of an input that is not among its declared categories."""
    categories = next(each.categories for each in network.inputs if each.name == name)
    for table in intake.undivided().batches():
        column = table.columns[name]
        for row in np.flatnonzero(category_codes(column, categories) == UNKNOWN)[:1]:
            cell = column.categories[column.codes[row]] if isinstance(column, Text) else column[row]
            return InputError(
                f"`{name}` is `{spell(cell)}` here, which is not among its declared categories",
                table.locate(row),
                f"correct the cell, or add the category to `inputs *, {name} in [...]` and give "
                "that model file with `--file` (`file=`)",
            )
    return InputError("the rows changed while they were read", hint="try again")


def refuse_far_rows(ledger: Ledger, name: str, intake: Intake, added: Totals) -> None:
    """Raise if rows far outside the domains weigh too much.

    They may have a small share of the batch's weight, plus what earlier clamped rows have left of
    that share of the set's.
    """
    held, weight = ledger.totals[name], ledger.recipe.weight
    before = held.weight * held.tally.clamped / max(held.tally.rows, 1)
    most = _MOST_CLAMPED * added.weight + max(_MOST_CLAMPED * held.weight - before, 0)
    outside = added.tally.clamped + added.tally.far
    if not outside or (not weight and outside <= most):
        return
    network = ledger.network
    channels = [
        network.channels[at]
        for at, column in network.clamped_channels.items()
        if column.name not in network.extended_inputs
    ]
    count, mass, by_channel = 0, 0.0, np.zeros(len(channels))
    for table in intake.rows[name].batches():
        weights = np.asarray(table.columns[weight]) if weight else np.ones(table.rows)
        is_far = np.zeros(table.rows, bool)
        for at, channel in enumerate(channels):
            column = np.asarray(table.columns[network.inputs[channel.input].name])
            least, greatest = (value_at(channel.scaling, t) for t in (-FAR, 1 + FAR))
            is_far |= (own := (column < least) | (column > greatest))
            by_channel[at] += weights[own].sum()
        count, mass = count + int(is_far.sum()), mass + weights[is_far].sum()
    if mass > most:
        worst = network.inputs[channels[by_channel.argmax()].input]
        raise InputError(
            f"{count:,} row{'s lie' if count > 1 else ' lies'} far outside the domains, chiefly "
            f"`{worst.name}` in {worst.span}; clamping would bend the "
            "curves' ends",
            intake.place,
            f"{_WHY_CLAMPED}. Correct the cells; declare `inputs *, {worst.name} in [LOW, HIGH]` "
            "and give that file with `--file`, or train again; or allow it with `--clamp` "
            "(`clamp=True`)",
        )
