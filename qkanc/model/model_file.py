"""The `.qkm` file: a zip of JSON and `.npy` members, with no pickle and no machine code."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from hashlib import sha256
from io import BytesIO
from typing import Any

import numpy as np

from qkanc.base.builtin import Builtin
from qkanc.base.deferred import Deferred
from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike, replacing
from qkanc.base.untrusted import DAMAGE, expect, is_number
from qkanc.intervals.calibration_json import calibration_from_json, calibration_to_json
from qkanc.language.scope import Scope
from qkanc.model.choice import Choice
from qkanc.model.fitted import POSITIVE, Fitted, Outcome
from qkanc.model.history import History
from qkanc.model.journal import Stage
from qkanc.model.ledger_json import ledger_from_json, ledger_to_json
from qkanc.model.memory_json import memory_from_json, memory_to_json
from qkanc.model.migration import FORMAT, migrated
from qkanc.model.privacy import source_to_save
from qkanc.model.recipe_json import recipe_from_json, recipe_to_json
from qkanc.network.lattice import Lattice
from qkanc.network.network_json import network_from_json, network_to_json

_MOST_BYTES = 2 << 30


def save(fitted: Fitted, path: PathLike) -> None:
    """Write the model. No time is stored, so one seed gives the same bytes in every run."""
    outcome, (statistics, arrays) = fitted.outcome, ledger_to_json(fitted)
    description = {
        "format": FORMAT,
        "network": network_to_json(fitted.network),
        "recipe": recipe_to_json(fitted.recipe),
        "source": source_to_save(fitted).to_json(),
        "regularisers": sorted(fitted.weights),
        "statistics": statistics,
        "outcome": {
            "value": outcome.value,
            "lower_bound": outcome.lower_bound,
            "relaxed": outcome.relaxed,
            "solver": outcome.solver,
            "stages": [[stage.name, stage.objective] for stage in outcome.stages],
            "interrupted": outcome.interrupted,
            "choice": outcome.choice,
        },
        "metrics": fitted.metrics,
    }
    if fitted.memory:
        description["memory"], more = memory_to_json(fitted.memory)
        arrays |= more
    if fitted.mean_terms is not None:
        arrays["mean_terms"] = fitted.mean_terms
    if calibration := fitted.calibration and fitted.calibration.get():
        description["intervals"], arrays["intervals"] = calibration_to_json(calibration)
    if fitted.history != History():
        description["history"] = fitted.history._asdict()
    arrays |= {
        "low": fitted.lattice.low,
        "step": fitted.lattice.step,
        "top": fitted.lattice.top,
        "levels": fitted.levels,
        **{f"weights/{kind}": weights for kind, weights in fitted.weights.items()},
    }
    members = {"model.json": json.dumps(description, ensure_ascii=True).encode()}
    for name, array in sorted(arrays.items()):
        np.save(buffer := BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    write_members(members, path)


def write_members(members: Mapping[str, bytes], path: PathLike) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {**members, "sha256": _digest(members)}.items():
            # The digits of large sums do not compress, and trying takes long.
            is_dense = (
                name.startswith(("statistics/", "offsets", "intervals"))
                and content[-4096:].count(0) < 1024
            )
            method = zipfile.ZIP_STORED if is_dense else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)


def _digest(members: Mapping[str, bytes]) -> bytes:
    digest = sha256()
    for name in sorted(members.keys() - {"sha256"}):
        digest.update(members[name])
    return digest.hexdigest().encode()


def load(path: PathLike, builtins: Sequence[type[Builtin]]) -> Fitted:
    place, members = Place(os.fspath(path)), {}
    try:
        with zipfile.ZipFile(path) as archive:
            expect(sum(each.file_size for each in archive.infolist()) <= _MOST_BYTES, "over 2 GB")
            members = {each.filename: archive.read(each) for each in archive.infolist()}
        expect("model.json" in members, "it has no model.json")
        description = json.loads(members["model.json"])
        if (version := description["format"]) in range(1, FORMAT + 1):
            expect(members.get("sha256") == _digest(members), "it was changed after it was saved")
            return _read(migrated(description, members), members, builtins)
        expect(type(version) is int and version > FORMAT, "its format is unknown")
    except (OSError, *DAMAGE) as error:
        if isinstance(error, FileNotFoundError | IsADirectoryError | PermissionError):
            hint = "name a .qkm file that `qkanc run` saved"
            raise InputError(f"cannot read this model: {error.strerror}", place, hint) from error
        if "guide.json" in members:
            hint = "use it with `agent = saved(...)`, or draw it with `qkanc guide --from`"
            raise InputError(
                "this is a guide for circuit search, not a model", place, hint
            ) from None
        cause = str(error).partition("\n")[0][:100]
        message = f"this is not a whole qkanc model ({cause}); copy it again, or train it anew"
        raise InputError(message, place) from error
    message = f"this model has format {version}, and this qkanc reads up to {FORMAT}; upgrade qkanc"
    raise InputError(message, place)


def _read(
    description: dict[str, Any], members: dict[str, bytes], builtins: Sequence[type[Builtin]]
) -> Fitted:
    def array(name: str, kind: type, *shape: int) -> np.ndarray:
        found = np.lib.format.read_array(BytesIO(members.pop(f"{name}.npy")), allow_pickle=False)
        expect(found.shape == shape and np.isfinite(found).all(), f"`{name}` does not fit")
        return found.astype(kind, order="C", casting="same_kind", copy=False)

    network = network_from_json(description["network"])
    recipe, wiring = recipe_from_json(description["recipe"], builtins), network.wiring
    low, step = (array(name, np.float64, wiring.size) for name in ("low", "step"))
    top, levels = (array(name, np.int64, wiring.size) for name in ("top", "levels"))
    expect(((top == 0) | (top == Lattice.declared(wiring).top)).all(), "the bits do not fit")
    expect(((levels >= 0) & (levels <= top) & (step > 0)).all(), "a point is off its lattice")
    weights = {
        kind: array(f"weights/{kind}", np.float64, len(wiring.edges))
        for kind in description["regularisers"]
    }
    expect(weights.keys() <= {"roughness", "ridge"}, "a regulariser is unknown")
    expect(all((each >= 0).all() for each in weights.values()), "a weight is negative")
    metrics = {name: dict(each) for name, each in description["metrics"].items()}
    figures = (own for each in metrics.values() for key, own in each.items() if key != POSITIVE)
    expect(_are_figures(*figures), "a metric is no number")
    is_exact, memory = "memory" not in description, None
    statistics = ledger_from_json(description["statistics"], array, network, recipe, is_exact)
    if not is_exact:
        memory = memory_from_json(description["memory"], array, statistics, network, recipe)
    calibration: Deferred[Any] | None = None
    if "intervals" in description:
        calibration = Deferred.of(calibration_from_json(description["intervals"], array, network))
    return Fitted(
        network,
        Lattice(low, step, top),
        levels,
        recipe,
        Scope.from_json(description["source"], builtins),
        weights,
        statistics if is_exact else {},
        _outcome(description["outcome"]),
        metrics,
        History.from_json(description["history"]) if "history" in description else History(),
        memory,
        calibration=calibration,
        mean_terms=array("mean_terms", np.float64, *network.widths[:2])
        if "mean_terms.npy" in members
        else None,
    )


def _outcome(data: dict[str, Any]) -> Outcome:
    stages = tuple(Stage(str(name), objective, 0.0) for name, objective in data["stages"])
    value, bound, relaxed = data["value"], data["lower_bound"], data["relaxed"]
    figures = bound, relaxed, *(stage.objective for stage in stages)
    expect(is_number(value) and _are_figures(*figures), "an objective is no number")
    solver, interrupted = str(data["solver"]), bool(data["interrupted"])
    choice = Choice.from_json(data["choice"]) if data.get("choice") else None
    return Outcome(value, bound, relaxed, solver, stages, interrupted=interrupted, choice=choice)


def _are_figures(*values: object) -> bool:
    return all(value is None or type(value) in (int, float) for value in values)
