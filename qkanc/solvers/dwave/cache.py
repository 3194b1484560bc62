"""A disk cache for chip graphs and embeddings, which are slow to compute."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qkanc.base.errors import QkancError
from qkanc.base.files import cache_folder, write_text


def cached(name: str, find: Callable[[], Any]) -> Any:
    """The JSON value cached under `name`, or else `find()`, which is cached unless empty."""
    path = cache_folder() / "embeddings" / f"{name}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    if found := find():
        with suppress(OSError, QkancError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(found))
    return found
