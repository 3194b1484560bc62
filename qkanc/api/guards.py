"""Checks, made before any work, that an output will not destroy a file.

`force` lets a file of the expected kind be replaced, but never an input or another kind of file.
"""

import csv
import json
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike

if TYPE_CHECKING:
    from qkanc.model.fitted import Fitted

Inputs = Iterable[PathLike | None]

_QUOTED = re.compile(r"""["']([^"']+)["']""")
_SIGNATURE = re.compile(r"\A.*ritten by qkanc| · qkanc</title>")
_ADDED = re.compile(r"(p|low|high|baseline|contribution)\(")
_ANOTHER = "name another file to write"
_OR_FORCE = f"{_ANOTHER}, or replace this one with `--force` (`force=True`)"


def check_output(path: PathLike, inputs: Inputs, endings: Collection[str], what: str) -> bool:
    """Raise if `path` is an unsafe output. Return whether it would replace a non-empty file.

    An existing file must have one of the `endings`. `what` names that kind of file in the message.
    """
    place, target = Place(os.fspath(path)), Path(path)
    if target.is_dir():
        raise InputError("this is a folder", place, "name a file to write")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder `{target.parent}`", place, "create it first")
    if not target.is_file() or os.fspath(path).startswith(("/dev/std", "/dev/fd/")):
        return False
    if any(map(target.samefile, _files_meant(inputs))):
        raise InputError("this file is also an input", place, _ANOTHER)
    is_other = target.suffix.lower() not in endings
    if target.stat().st_size and is_other and not (".qkm" in endings and _description(target)):
        raise InputError(f"this file is not {what}, and would be lost", place, _ANOTHER)
    return target.stat().st_size > 0


def check_model_output(
    path: PathLike, inputs: Inputs, force: bool = False, carried_on: Inputs = ()
) -> None:
    """Raise if `path` is a model with updates, unless it is in `carried_on` or `force` is set.

    `carried_on` has the models that the new one is made from.
    """
    if not check_output(path, inputs, [".qkm"], "a model") or force:
        return
    if not any(map(Path(path).samefile, _files_meant(carried_on))) and _has_updates(path):
        message = "this model holds updates, which no training from its model file brings back"
        raise InputError(message, Place(os.fspath(path)), _OR_FORCE)


def check_saving(fitted: "Fitted", path: PathLike, force: bool) -> None:
    """Raise if `path` is a model with updates that `fitted` has not had, unless `force` is set."""
    if not fitted.recipe.has_updates:
        check_model_output(path, (), force)
    elif check_output(path, (), [".qkm"], "a model") and not force and _has_updates(path):
        from qkanc.api.vocabulary import BUILTINS
        from qkanc.model import model_file
        from qkanc.model.ledger import batches_met

        try:
            theirs = batches_met(model_file.load(path, BUILTINS))[0]
        except InputError:  # a damaged model is no loss
            return
        if theirs.difference(*batches_met(fitted)):
            message = "this model holds updates with rows that the new one has never had"
            raise InputError(message, Place(os.fspath(path)), _OR_FORCE)


def _has_updates(path: PathLike) -> bool:
    from qkanc.model.migration import migrated

    with suppress(LookupError, TypeError, StopIteration):  # a damaged model is no loss
        return bool(migrated(_description(Path(path)), {})["recipe"]["has_updates"])
    return False


def check_predictions_output(
    path: PathLike,
    inputs: Inputs,
    model_inputs: Collection[str],
    outputs: list[str],
    force: bool,
    kept: Sequence[str] = (),
) -> None:
    """Raise if `path` does not hold predictions, unless `force` is set.

    Those of another model are a `.csv` file of one column, apart from any `p(…)`. Columns
    that are `kept` may come first, unless the file could then be a table to train on. A file
    with a column after those that `predict` adds has been edited, so it is not replaced.
    """
    if not check_output(path, inputs, [".csv", ".tsv", ".txt", ""], "a CSV file") or force:
        return
    from qkanc.data.options import fold

    header, _, rows = _start_of(path).replace("\0", "").partition("\n")
    first, *others = names = next(csv.reader([header]), None) or [""]
    copies = [f"given({name})" if fold(name) in map(fold, outputs) else name for name in kept]
    plain = list(takewhile(lambda name: not _ADDED.match(name), names))
    is_as_kept = list(map(fold, names)) == list(map(fold, copies + outputs))
    if added := names[len(plain) :]:
        is_ours = plain[-len(outputs) :] == outputs or added[-1].startswith("contribution(")
        if is_ours and all(map(_ADDED.match, added)):
            return
    elif kept and is_as_kept and not set(model_inputs) <= set(names):
        return
    is_lone = all(name.startswith("p(") for name in others) and first not in model_inputs
    is_lone = is_lone and (bool(others) or not re.search(r"[,;\t|]|\d \d", f"{first}\n{rows}"))
    if names != outputs and not (is_lone and (others or Path(path).suffix.lower() == ".csv")):
        message = "this file does not hold predictions, and would be lost"
        raise InputError(message, Place(os.fspath(path)), _OR_FORCE)


def check_generated_output(
    path: PathLike, inputs: Inputs, endings: Sequence[str], force: bool
) -> None:
    """Raise if `path` is an export or a page that qkanc did not write, unless `force` is set."""
    exists = check_output(path, inputs, endings, f"a {endings[0]} file")
    if exists and not force and not _SIGNATURE.search(_start_of(path)):
        message = "qkanc did not write this file, and it would be lost"
        raise InputError(message, Place(os.fspath(path)), _OR_FORCE)


def _start_of(path: PathLike) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(csv.field_size_limit())


def _description(path: Path) -> dict:
    """A saved model's parsed `model.json`, or {} if the file is not a model."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # it may be anything
        return dict(json.loads(archive.read("model.json")))
    return {}


def _files_meant(inputs: Inputs) -> Iterator[PathLike]:
    """The files that the inputs name: as paths, as globs, or in quotes in language text."""
    for each in (os.fspath(given) for given in inputs if given):
        if os.path.isfile(each):
            yield each
            continue
        from qkanc.data.paths import find_files

        for pattern in [each, *_QUOTED.findall(each)]:
            with suppress(InputError):  # a mistake is reported when the rows are read
                yield from (file.path for file in find_files(pattern))
