"""The `.qkm` file: a zip of JSON and `.npy` members, with no pickle and no machine code."""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike, replacing
from qkanc.kernels.features import features_of
from qkanc.kernels.statistics import Statistics
from qkanc.language.scope import Scope
from qkanc.network.lattice import Lattice
from qkanc.network.rows import Tally
from qkanc.training.fitted import Fitted, Outcome
from qkanc.training.journal import Stage
from qkanc.training.model_json import (
    expect,
    network_from_json,
    network_to_json,
    recipe_from_json,
    recipe_to_json,
)

FORMAT = 1
_MOST_BYTES = 2 << 30
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(fitted: Fitted, path: PathLike) -> None:
    """Write the model. No time is stored, so one seed gives the same bytes in every run."""
    outcome = fitted.outcome
    description = {
        "format": FORMAT,
        "network": network_to_json(fitted.network),
        "recipe": recipe_to_json(fitted.recipe),
        "source": fitted.scope.to_json(),
        "regularisers": sorted(fitted.weights),
        "statistics": {
            name: {"tally": asdict(each.tally), "fingerprint": each.fingerprint}
            for name, each in sorted(fitted.statistics.items())
        },
        "outcome": {
            "value": outcome.value,
            "lower_bound": outcome.lower_bound,
            "relaxed": outcome.relaxed,
            "solver": outcome.solver,
            "stages": [[stage.name, stage.objective] for stage in outcome.stages],
            "interrupted": outcome.interrupted,
        },
        "metrics": fitted.metrics,
    }
    arrays = {
        "low": fitted.lattice.low,
        "step": fitted.lattice.step,
        "top": fitted.lattice.top,
        "levels": fitted.levels,
        **{f"weights/{kind}": weights for kind, weights in fitted.weights.items()},
        **{f"statistics/{name}": each.matrix for name, each in fitted.statistics.items()},
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps(description, ensure_ascii=True)
        archive.writestr(zipfile.ZipInfo("model.json"), text, zipfile.ZIP_DEFLATED)
        for name, array in sorted(arrays.items()):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)


def load(path: PathLike, builtins: Sequence[type[Builtin]]) -> Fitted:
    place = Place(os.fspath(path))
    try:
        with zipfile.ZipFile(path) as archive:
            expect(sum(each.file_size for each in archive.infolist()) <= _MOST_BYTES, "over 2 GB")
            description = json.loads(archive.read("model.json"))
            if (version := description["format"]) == FORMAT:
                return _read(description, archive, builtins)
            expect(type(version) is int and version > FORMAT, "its format is unknown")
    except OSError as error:
        hint = "name a .qkm file that `qkanc run` saved"
        raise InputError(f"cannot read this model: {error.strerror}", place, hint) from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:100]
        message = f"this is not a whole qkanc model ({cause}); copy it again, or train it anew"
        raise InputError(message, place) from error
    message = f"this model has format {version}, and this qkanc reads up to {FORMAT}; upgrade qkanc"
    raise InputError(message, place)


def _read(
    description: dict[str, Any], archive: zipfile.ZipFile, builtins: Sequence[type[Builtin]]
) -> Fitted:
    def array(name: str, kind: type, *shape: int) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            found = np.lib.format.read_array(member, allow_pickle=False)
        expect(found.shape == shape and np.isfinite(found).all(), f"`{name}` does not fit")
        return found.astype(kind, order="C", casting="same_kind")

    network = network_from_json(description["network"])
    wiring = network.wiring
    low, step = (array(name, np.float64, wiring.size) for name in ("low", "step"))
    top, levels = (array(name, np.int64, wiring.size) for name in ("top", "levels"))
    expect(((levels >= 0) & (levels <= top) & (step > 0)).all(), "a point is off its lattice")
    side = len(features_of(wiring) or ()) + network.target.width if description["statistics"] else 0
    outcome = description["outcome"]
    stages = tuple(Stage(name, objective, 0.0) for name, objective in outcome["stages"])
    return Fitted(
        network,
        Lattice(low, step, top),
        levels,
        recipe_from_json(description["recipe"], builtins),
        Scope.from_json(description["source"], builtins),
        {
            kind: array(f"weights/{kind}", np.float64, len(wiring.edges))
            for kind in description["regularisers"]
        },
        {
            name: Statistics(
                array(f"statistics/{name}", np.float64, side, side),
                Tally(**each["tally"]),
                int(each["fingerprint"]),
            )
            for name, each in description["statistics"].items()
        },
        Outcome(**{**outcome, "stages": stages}),
        dict(description["metrics"]),
    )
