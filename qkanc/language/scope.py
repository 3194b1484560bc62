"""A file's params, defs and imports, kept so that more text can be evaluated among them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qkanc.base.builtin import Builtin
from qkanc.base.errors import InputError


@dataclass(frozen=True)
class Scope:
    """The sources and params of a file, from which it can be evaluated again.

    `sources` holds the file, by its base name, and the files that it imports. `params` holds
    language text. Paths in text that is given later start from the current folder.
    """

    file: str = "<source>"
    sources: Mapping[str, str] = field(default_factory=lambda: {"<source>": ""})
    params: Mapping[str, str] = field(default_factory=dict)
    builtins: tuple[type[Builtin], ...] = ()
    folder: Path = Path()

    @classmethod
    def empty(cls, builtins: Sequence[type[Builtin]] = ()) -> "Scope":
        return cls(builtins=tuple(builtins))

    def to_json(self) -> dict[str, Any]:
        """Plain data that names no folder of this machine."""
        name = os.path.basename(self.file)
        return {"file": name, "sources": dict(self.sources), "params": dict(self.params)}

    @classmethod
    def from_json(cls, data: Any, builtins: Sequence[type[Builtin]] = ()) -> "Scope":
        match data:
            case {"file": str(file), "sources": dict(sources), "params": dict(params)} if (
                os.path.basename(file) in sources
                and all(isinstance(text, str) for text in (*sources.values(), *params.values()))
            ):
                return cls(file, sources, params, tuple(builtins))
        raise InputError("the saved source of this model is damaged", hint="train it again")
