"""A disk cache of a sweep's finished points, keyed by a hash of all that each depends on."""

import json
from collections.abc import Iterator, Mapping
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qkanc.api.arguments import as_data
from qkanc.base.files import write_text
from qkanc.data.paths import find_files
from qkanc.experiments.sweep_jobs import Setup
from qkanc.language.spec import Spec, TableSpec


class Memory:
    """The cache of one sweep. Input files are hashed by their contents, not their dates."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self._folder, self._setup = folder, setup
        self._digests: dict[str, list[str]] = {}
        shared: list[object] = [version("qkanc"), dict(setup.scope.sources), setup.sets]
        shared += [setup.solve, setup.seed]
        shared += [vars(setup.repeats), setup.solvers] if setup.repeats else []
        self._shared = sha256(json.dumps(shared).encode()).hexdigest()

    def key(self, point: Mapping[str, str], spec: Spec) -> str:
        contents = [self._digest(str(path), bool(spec.search)) for path in self._paths(spec)]
        parts = [self._shared, sorted(point.items()), contents]
        return sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def _paths(self, spec: Spec) -> Iterator[Path | str]:
        if spec.search:
            target = getattr(spec.search.value, "target").value  # noqa: B009
            yield from (each for each in vars(target).values() if isinstance(each, Path))
        given = {name: as_data(spec.scope, text) for name, text in self._setup.sets.items()}
        for name, rows in {**spec.data.sets, **given}.items():
            if name != "test" and isinstance(rows, TableSpec | str):
                yield rows if isinstance(rows, str) else rows.path

    def _digest(self, pattern: str, is_literal: bool) -> list[str]:
        if pattern not in self._digests:
            found = (
                [(pattern, ())]
                if is_literal
                else [(f.path, f.partition) for f in find_files(pattern)]
            )
            digests = []
            for path, partition in found:
                if Path(path).is_file():  # whoever reads it will say what is wrong
                    with open(path, "rb") as file:
                        digests.append(f"{file_digest(file, 'sha256').hexdigest()}{partition}")
            self._digests[pattern] = digests
        return self._digests[pattern]

    def recall(self, key: str) -> dict[str, Any] | None:
        try:
            kept = json.loads((self._folder / f"{key}.json").read_bytes())
            return dict(kept["figures"]) if kept["key"] == key else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def keep(self, key: str, figures: Mapping[str, Any]) -> None:
        self._folder.mkdir(exist_ok=True)
        write_text(self._folder / f"{key}.json", json.dumps({"key": key, "figures": figures}))
