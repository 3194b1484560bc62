"""A guide's `.qkm` file: a zip with one JSON member, and no pickle."""

import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike, replacing
from qkanc.base.untrusted import DAMAGE, expect, is_count, is_number
from qkanc.circuits.guides.guide import HALVES, OUTPUTS, Guide, Training
from qkanc.circuits.learning.network import Design, Kan
from qkanc.circuits.vocabulary import Mlp
from qkanc.curves import BSpline

FORMAT, MEMBER = 1, "guide.json"
SHIPPED = Path(__file__).with_name("default.qkm")
_MOST_BYTES, _MOST_NODES, _MOST_INTERVALS, _LARGEST = 1 << 22, 256, 64, 1e6


def save(guide: Guide, path: PathLike) -> None:
    """Write the guide. No time is stored, so one seed gives the same bytes in every run."""
    design = guide.network.design
    network: dict[str, Any] = {"widths": design.widths}
    if isinstance(design, Kan):
        network["curves"] = [[vars(c)["intervals"], vars(c)["degree"]] for c in design.curves]
    description = {
        "format": FORMAT,
        "inputs": HALVES,
        "outputs": OUTPUTS,
        "network": network,
        "training": asdict(guide.training),
        "parameters": guide.network.parameters.tolist(),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MEMBER), json.dumps(description), zipfile.ZIP_DEFLATED)


def is_guide(path: PathLike) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MEMBER in archive.namelist()
    except (OSError, *DAMAGE):
        return False


def load(path: PathLike = SHIPPED) -> Guide:
    place, hint = Place(os.fspath(path)), "name a .qkm file that `qkanc guide` saved"
    try:
        with zipfile.ZipFile(path) as archive:
            expect("model.json" not in archive.namelist(), "it is a model of a table")
            expect(archive.getinfo(MEMBER).file_size <= _MOST_BYTES, "it is too large")
            description = json.loads(archive.read(MEMBER))
        if (version := description["format"]) == FORMAT:
            return _read(description)
        expect(type(version) is int and version > FORMAT, "its format is unknown")
    except OSError as error:
        raise InputError(f"cannot read this guide: {error.strerror}", place, hint) from error
    except DAMAGE as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"this is not a whole guide ({cause})", place, hint) from error
    message = f"this guide has format {version}, and this qkanc reads up to {FORMAT}"
    raise InputError(message, place, "upgrade qkanc")


def _read(description: dict[str, Any]) -> Guide:
    ends = description["inputs"], tuple(description["outputs"])
    expect(ends == (HALVES, OUTPUTS), "its inputs or outputs are unknown")
    training = Training(**description["training"])
    counts = training.searches, training.width, training.seed
    is_plain = all(map(is_count, counts)) and all(type(each) is str for each in training.maps)
    expect(is_plain, "its training is unknown")
    guide = Guide(_design(description["network"]), Training(tuple(training.maps), *counts))
    numbers = description["parameters"]
    fits = all(is_number(each) and abs(each) <= _LARGEST for each in numbers)
    expect(fits and len(numbers) == len(guide.network.parameters), "its parameters do not fit")
    guide.network.parameters[:] = numbers
    return guide


def _design(network: dict[str, Any]) -> Design:
    widths = tuple(network["widths"])
    expect(all(map(is_count, widths)) and all(widths), "a width is not a count")
    expect(sum(widths) <= _MOST_NODES, "its network is too large")
    if "curves" not in network:
        return Mlp(widths)
    curves = network["curves"]
    fits = all(is_count(a, _MOST_INTERVALS + 1) and is_count(b, 6) and a and b for a, b in curves)
    expect(fits and len(curves) == len(widths) + 1, "its curves do not fit")
    return Kan(widths, tuple(BSpline(intervals=a, degree=b) for a, b in curves))
