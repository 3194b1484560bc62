"""A model's totals and batches as plain data and arrays, and back. Nothing read is trusted."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from qkanc.base.untrusted import expect, is_count, is_number
from qkanc.language.syntax import SET_NAMES
from qkanc.model.batches import MARKS, Batches
from qkanc.model.clampings import Clamping
from qkanc.model.fitted import Fitted
from qkanc.model.ledger import Account, Ledger, sets_fed_by
from qkanc.model.parts import Part, Parts, hashes_in
from qkanc.model.recipe import Recipe, why_no_exact_statistics
from qkanc.network.network import Network
from qkanc.network.rows import Tally
from qkanc.statistics.sums import Statistics, side_of
from qkanc.statistics.totals import MOST_TERMS, Doubt, Totals

# Reads a member, given its name, its type and its shape.
ArrayReader = Callable[..., np.ndarray]


def ledger_to_json(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    ledger = Ledger.of(fitted)
    arrays: dict[str, np.ndarray] = {}
    description: dict[str, Any] = {}
    for name, totals in sorted(ledger.totals.items()):
        doubt, batches = totals.doubt, ledger.batches.get(name)
        description[name] = {
            "terms": len(totals.terms),
            "tally": vars(totals.tally),
            "fingerprint": totals.fingerprint,
            "effective_rows": totals.effective_rows,
            "copies": totals.copies,
            "doubt": [doubt.mass, doubt.mean.tolist(), doubt.squares.tolist()],
            "batches": None,
        }
        arrays |= {f"statistics/{name}/{at}": term for at, term in enumerate(totals.terms)}
        if batches is not None:
            description[name]["batches"] = {
                "count": len(batches),
                "removed": batches.removed.shape[1],
                "gone": None if batches.gone is None else len(batches.gone),
                "parts": len(batches.parts),
                "seen": batches.seen,
                "clampings": [each.to_json() for each in batches.clampings],
            }
            for key in ("marks", "shares", "centres", "removed"):
                arrays[f"batches/{name}/{key}"] = getattr(batches, key)
            if batches.gone is not None and len(batches.gone):
                arrays[f"batches/{name}/gone"] = batches.gone
            if parts := batches.parts:
                marks = [(p.fingerprint, p.rows, p.start, p.stop, len(p.hashes)) for p in parts]
                arrays[f"batches/{name}/parts"] = np.array(marks, np.uint64)
                arrays[f"batches/{name}/hashes"] = np.array(hashes_in(parts), np.uint64)
    return description, arrays


def ledger_from_json(
    data: dict[str, Any], array: ArrayReader, network: Network, recipe: Recipe, is_exact: bool
) -> dict[str, Statistics]:
    if not data:
        return {}
    held_out = sets_fed_by("train", recipe)[1:]
    needed = {"train", *held_out, *(term.set for term in recipe.errors)}
    expect(needed <= data.keys() <= set(SET_NAMES), "the statistics are not of its sets")
    expect(not (is_exact and why_no_exact_statistics(network, recipe)), "it cannot have statistics")
    categories = {each.name: set(each.categories) for each in network.inputs}
    expect(
        all(set(late) < categories[name] for name, late in recipe.late_categories.items()),
        "a category",
    )
    return {
        name: Account.of(
            _totals(name, data[name], array, network, is_exact),
            None if name in held_out else _batches(name, data[name]["batches"], array, network),
        )
        for name in SET_NAMES
        if name in data
    }


def _totals(
    name: str, data: dict[str, Any], array: ArrayReader, network: Network, is_exact: bool
) -> Totals:
    side, centres = side_of(network, is_exact), np.array(network.target.centres, float)
    expect(data["terms"] in range(1, MOST_TERMS + 1), "the statistics have no terms")
    size = side * (side + 1) // 2
    terms = [array(f"statistics/{name}/{at}", np.float64, size) for at in range(data["terms"])]
    expect(all(np.abs(term).max() < 1e305 for term in terms), "the statistics overflow")
    tally, fingerprint, rows = Tally(**data["tally"]), data["fingerprint"], data["effective_rows"]
    expect(all(map(is_count, vars(tally).values())), "a count is wrong")
    expect(is_count(fingerprint, 2**64) and is_number(rows) and rows >= 0, "a count is wrong")
    expect(is_number(copies := data.get("copies", 0)) and copies >= 0, "a count is wrong")
    mass, mean, squares = data["doubt"]
    expect(all(map(is_number, (mass, *mean, *squares))), "the doubt is no number")
    expect(len(mean) == len(squares) == len(centres), "the doubt does not fit")
    expect(min(mass, *squares) >= 0, "the doubt is negative")
    doubt = Doubt(mass, np.array(mean, float), np.array(squares, float))
    return Totals(terms, centres, tally, fingerprint, rows, doubt, copies)


def _batches(name: str, data: dict[str, Any], array: ArrayReader, network: Network) -> Batches:
    count, seen = data["count"], data["seen"]
    expect(is_count(seen), "a count is wrong")
    shares = array(f"batches/{name}/shares", np.float64, 2, count)
    expect((np.abs(shares) <= 1).all(), "a batch has grown by decay")
    gone = None if data["gone"] is None else np.empty(0, np.uint64)
    return Batches(
        array(f"batches/{name}/marks", np.uint64, MARKS, count),
        shares,
        array(f"batches/{name}/centres", np.float64, network.target.width, count),
        array(f"batches/{name}/removed", np.uint64, 2, data["removed"]),
        _parts(name, data["parts"], count, array) if data.get("parts") else (),
        seen,
        array(f"batches/{name}/gone", np.uint64, data["gone"]) if data["gone"] else gone,
        tuple(Clamping.from_json(each, count, network) for each in data.get("clampings", ())),
    )


def _parts(name: str, count: int, batches: int, array: ArrayReader) -> Parts:
    marks = array(f"batches/{name}/parts", np.uint64, count, 5).tolist()
    hashes = iter(array(f"batches/{name}/hashes", np.uint64, sum(m[-1] for m in marks)).tolist())
    parts = []
    for fingerprint, rows, start, stop, known in marks:
        expect(is_count(rows) and known <= rows and start < stop <= batches, "a part is wrong")
        parts.append(Part(fingerprint, rows, start, stop, tuple(islice(hashes, known))))
    return tuple(parts)
