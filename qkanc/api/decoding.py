"""From a build folder and another machine's answer to a `Model`."""

import os
import re
from pathlib import Path

from qkanc.api.models import Model
from qkanc.api.vocabulary import BUILTINS
from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike
from qkanc.jobs.answer_files import parse_answer
from qkanc.jobs.answers import placed, read_answer, samples_in
from qkanc.jobs.build_decoder import find_builds, read_decoder


def decode(answer: str, build: PathLike) -> tuple[Model, Path]:
    """The best model in an answer, and the BQM that it answers.

    The answer is a file's name, or else a bit string or JSON. Where the folder has several BQMs,
    it must fit just one of them.
    """
    is_literal = not os.path.exists(answer) and re.fullmatch(r"[01]+|[\[{].*[\]}]", answer, re.S)
    place = None if is_literal else Place(answer)
    given = (
        parse_answer(answer.encode(errors="replace")) if is_literal else read_answer(Path(answer))
    )
    fits, errors = {}, {}
    for path in find_builds(Path(build)):
        decoder = read_decoder(path, BUILTINS)
        try:
            with placed(place):
                fits[path] = decoder, samples_in(given, decoder.bqm, decoder.bits)
        except InputError as error:
            errors[path] = error
    if len(fits) > 1:
        message = f"the answer fits {len(fits)} BQMs here: {', '.join(each.name for each in fits)}"
        raise InputError(message, Place(str(build)), f"name one: `--build {next(iter(fits))}`")
    if not fits and len({str(error) for error in errors.values()}) > 1:
        reasons = (f"{path.name}: {each.diagnostics[0].message}" for path, each in errors.items())
        raise InputError(f"the answer fits no BQM in `{build}` ({'; '.join(reasons)})", place)
    if not fits:
        raise next(iter(errors.values()))
    ((path, (decoder, samples)),) = fits.items()
    return Model(decoder.model(samples, "a sample solved elsewhere", {})), path
