"""Files that are written whole or not at all, and the cache folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qkanc.base.errors import InputError, Place, QkancError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write to a temporary file that takes the place of `path` once it is complete.

    A stream, a pipe or a device is written to, and not replaced.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        is_stream = os.fspath(path).startswith(("/dev/std", "/dev/fd/"))
        if is_stream or (Path(path).exists() and not Path(path).is_file()):
            with open(path, "ab") as file:
                yield file
            return
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        wrong_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        raise (InputError if isinstance(error, wrong_path) else QkancError)(
            f"cannot write this file: {error.strerror}",
            Place(os.fspath(path)),
            "nothing was changed; name a file in a writable folder with room for it",
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Replace `path` with `text`, in UTF-8."""
    with replacing(path) as file:
        file.write(text.encode())


def json_text(value: object) -> str:
    """A value as indented JSON. Infinities and NaN, which JSON lacks, become null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2) + "\n"


def cache_folder() -> Path:
    """The folder for cached files. It may be missing or read-only."""
    if chosen := os.environ.get("QKANC_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("qkanc")
