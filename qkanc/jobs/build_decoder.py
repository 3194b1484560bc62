"""The files beside a build's BQM from which `qkanc decode` works."""

import dataclasses
import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError, Place
from qkanc.base.files import write_text
from qkanc.base.untrusted import expect
from qkanc.fitting.planning import Plan
from qkanc.jobs.bundle import read_bundle
from qkanc.jobs.decoder import Decoder, write_frame
from qkanc.lowering.quadratise import Lowered
from qkanc.training.driver import Driver

_FORMAT = 1
_FRAME, _FIELDS = ".frame.qkm", ".frame.json"
_AGAIN = "`qkanc compile` writes one"


def write_decoder(bqm: Path, driver: Driver, plan: Plan, lowered: Lowered) -> Path:
    """Write the frame beside the BQM's file, and return its path."""
    frame = bqm.with_suffix(_FRAME)
    fields = write_frame(frame, driver, plan, lowered)
    fields = {"format": _FORMAT, "sha256": _digest(bqm, frame)} | fields
    write_text(bqm.with_suffix(_FIELDS), json.dumps(fields) + "\n")
    return frame


def _digest(*paths: Path) -> str:
    """It ties the files together, since a compile may stop between them."""
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in paths)).hexdigest()


def find_builds(path: Path) -> list[Path]:
    """The BQM files in a build folder; or the path itself, if it is such a file or a job bundle."""
    if (path / "job.json").is_file() or (path.suffix == ".bqm" and path.is_file()):
        return [path]
    frames = sorted(path.glob(f"*{_FIELDS}"))
    if not frames:
        hint = f"{_AGAIN}; name its folder with `--build`"
        raise InputError("there is no build to decode with here", Place(str(path)), hint)
    return [each.with_name(each.name.removesuffix(_FIELDS) + ".bqm") for each in frames]


def read_decoder(path: Path, builtins: Sequence[type[Builtin]]) -> Decoder:
    """The decoder of one of the paths that `find_builds` gives."""
    if path.is_dir():
        bundle = read_bundle(path, builtins)
        return Decoder(*(getattr(bundle, field.name) for field in dataclasses.fields(Decoder)))
    place, frame = Place(str(path)), path.with_suffix(_FRAME)
    try:
        fields = json.loads(path.with_suffix(_FIELDS).read_bytes())
        if fields["format"] != _FORMAT:
            message = f"this build has format {fields['format']}, and this qkanc reads {_FORMAT}"
            raise InputError(message, place, "upgrade qkanc")
        expect(fields["sha256"] == _digest(path, frame), "another compile's files")
        return Decoder.read(path, frame, fields, builtins)
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError):
        message = f"this build's `.bqm`, `{_FRAME}` or `{_FIELDS}` is missing or has changed"
        raise InputError(message, place, "compile it again") from None
