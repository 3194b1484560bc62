"""Answers to a BQM, in whatever form a solver gave them, as a sample set of its bits."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np

from qkanc.base.errors import InputError, Note, Place
from qkanc.jobs.answer_files import LP_NAME, Sparse, parse_answer
from qkanc.jobs.lp_file import lp_name
from qkanc.lowering.decoding import places_of
from qkanc.lowering.stamps import stamp_in

if TYPE_CHECKING:
    import dimod

# MIP solvers take a value within 1e-6 or 1e-5 of a whole number for that number.
_TOLERANCE = 1e-4
_BIT_STRING = re.compile("[01][01 ]*")
_THIS_BUILD = "give an answer to this build's own BQM, or name the build that was solved"


@contextmanager
def placed(place: Place | None) -> Iterator[None]:
    """Give this place to the errors about an answer."""
    try:
        yield
    except InputError as error:
        first = error.diagnostics[0]
        raise InputError(first.message, first.place or place, first.hint) from None


def read_answer(path: Path) -> Any:
    with placed(Place(str(path))):
        try:
            return parse_answer(path.read_bytes())
        except OSError as error:
            hint = "give a solver's file, or a bit string"
            raise InputError(f"cannot read this file: {error.strerror}", hint=hint) from None


def samples_in(
    answer: Any, bqm: "dimod.BinaryQuadraticModel", bits: list[str]
) -> "dimod.SampleSet":
    """The `bits` of each sample in the answer, with its number of reads and no energy.

    They are the BQM's first variables. An answer by position has them all, or all the variables.
    """
    import dimod

    if isinstance(answer, os.PathLike):
        with placed(Place(os.fspath(answer))):
            return samples_in(read_answer(Path(answer)), bqm, bits)
    if isinstance(answer, tuple):  # `SampleSet.first` is a tuple that holds its sample
        answer = getattr(answer, "sample", answer)
    if hasattr(answer, "get_counts"):  # Qiskit's results
        answer = answer.get_counts()
    reader, reads = _Reader(bqm, bits), None
    if isinstance(answer, dimod.SampleSet):
        rows = reader.named(answer.record.sample, list(answer.variables))
        reads = answer.record.num_occurrences
    elif isinstance(answer, Mapping) and reader.are_counts(answer):
        seen = {key: count for key, count in answer.items() if count > 0}
        rows = reader.strings([key[::-1] for key in seen])  # Qiskit writes qubit 0 last
        reads = np.ceil(np.minimum(list(seen.values()), 2**40)).astype(np.int64)
    else:
        rows = reader.rows(answer)
    if not len(rows):
        raise InputError("there are no samples to decode", hint="ask the sampler for some reads")
    reads = np.ones(len(rows), np.int64) if reads is None else reads
    own = rows[:, : len(bits)], bits
    return dimod.SampleSet.from_samples(
        own, "BINARY", np.zeros(len(rows)), num_occurrences=reads, sort_labels=False
    )


class _Reader:
    """Each method gives rows of 0 and 1 in the BQM's order, with or without the auxiliaries."""

    def __init__(self, bqm: "dimod.BinaryQuadraticModel", bits: list[str]) -> None:
        self.bqm, self.bits = bqm, bits

    def are_counts(self, answer: Mapping[Any, Any]) -> bool:
        """Whether the keys are bit strings, and not JSON's text for the indices 0 and 1."""
        return (
            all(isinstance(key, str) and _BIT_STRING.fullmatch(key) for key in answer)
            and all(isinstance(count, Real) for count in answer.values())
            and (self.bqm.num_variables == 1 or any(len(key) > 1 for key in answer))
        )

    def rows(self, answer: Any) -> np.ndarray:
        """One sample, a list of them, or dimod's pair of values and labels."""
        from dimod.views.samples import SamplesArray

        if isinstance(answer, str | Mapping):
            answer = [answer]
        elif isinstance(answer, Iterator | SamplesArray):
            answer = list(answer)
        if isinstance(answer, Sequence) and answer:
            if all(isinstance(each, str) for each in answer):
                return self._checked_order(self.strings(answer))
            if all(isinstance(each, Mapping) for each in answer):
                return np.vstack([self._mapping(each) for each in answer])
            if isinstance(answer, tuple) and len(answer) == 2 and _has_labels(answer[1]):
                return self.named(_numbers(answer[0]), list(answer[1]))
        return self.positional(_numbers(answer))

    def _mapping(self, sample: Mapping[Any, Any]) -> np.ndarray:
        if isinstance(sample, Sparse):
            stamp = stamp_in(self.bits)
            sample = {lp_name(index, stamp): 0 for index in range(len(self.bits))} | sample
        return self.named(_numbers(list(sample.values()), sample), list(sample))

    def strings(self, texts: Sequence[str]) -> np.ndarray:
        texts = [text.strip().replace(" ", "") for text in texts]
        if wrong := [text for text in texts if not _BIT_STRING.fullmatch(text)]:
            hint = "give 0 or 1 for each variable, or a file as a `pathlib.Path`"
            raise InputError(f"the text {wrong[0][:40]!r} is not a sample", hint=hint)
        digits = [np.frombuffer(text.encode(), np.int8) - ord("0") for text in texts]
        return self.positional(_numbers(digits))

    def _checked_order(self, rows: np.ndarray) -> np.ndarray:
        """A string that was copied out of Qiskit's counts would be misread in silence."""
        if rows.shape[1] == self.bqm.num_variables:
            ways = ((each, self.bqm.variables) for each in (rows, rows[:, ::-1]))
            forwards, backwards = (self.bqm.energies(each).mean() for each in ways)
            if backwards < forwards - 1e-9 * abs(forwards):
                message = (
                    "a bit string starts with variable 0, and this answer's energy is lower if it "
                    "is read backwards: Qiskit's strings end with qubit 0, so give those as counts"
                )
                warn(Note(message), stacklevel=5)
        return rows

    def positional(self, values: np.ndarray) -> np.ndarray:
        count, total, bits = values.shape[1], self.bqm.num_variables, len(self.bits)
        if not values.size:
            return values[:0]
        if count not in (total, bits):
            also = f", or {bits:,} without the auxiliaries" * (bits != total)
            message = f"this answer has {count:,} values, and the BQM has {total:,} variables{also}"
            raise InputError(message, hint=_THIS_BUILD)
        return _as_bits(values)

    def named(self, values: np.ndarray, names: list[Any]) -> np.ndarray:
        """Columns that are named by label, by index, or as in the LP file. Only the bits return."""
        if not len(values) or len(names) != values.shape[1]:
            return self.positional(values[:0])
        texts = list(map(str, names))
        if texts and all(re.fullmatch("[0-9]{1,9}", text) for text in texts):
            indices = np.array(texts, np.int64)
            if not np.array_equal(np.sort(indices), np.arange(len(names))):
                message = f"this answer's indices are not those from 0 to {len(names) - 1:,}"
                raise InputError(message, hint="number the variables from 0, and give them all")
            return self.positional(values[:, indices.argsort()])[:, : len(self.bits)]
        labels, stamp = dict(enumerate(self.bits)), stamp_in(self.bits)
        for place, found in enumerate(map(LP_NAME.fullmatch, texts)):
            if found and found[2] != stamp:
                raise InputError("this solution is of another BQM", hint=_THIS_BUILD)
            if found:
                texts[place] = labels.get(int(found[1]), texts[place])
        return _as_bits(values[:, places_of(self.bits, texts)])


def _has_labels(value: Any) -> bool:
    return isinstance(value, Iterable) and any(isinstance(each, str) for each in value)


def _numbers(value: Any, whole: Any = None) -> np.ndarray:
    """One sample or several, as a matrix."""
    try:
        values = np.asarray(value)
    except ValueError:
        if whole is None:
            raise InputError("these samples differ in length", hint=_THIS_BUILD) from None
        values = np.empty(())
    if values.dtype.kind not in "biuf" or values.ndim not in ((1, 2) if whole is None else (1,)):
        hint = "give bits or spins in a list, a dict or a string, a sample set, or Qiskit's counts"
        kind = type(value if whole is None else whole).__name__
        raise InputError(f"this {kind} is not a sample", hint=hint)
    return np.atleast_2d(values)


def _as_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            values = np.where(abs(values - np.rint(values)) <= _TOLERANCE, np.rint(values), values)
    if not (is_bit := np.isin(values, (-1, 0, 1))).all():
        message = f"the sample holds values that are not bits, such as {values[~is_bit][0]:g}"
        hint = "give 0 or 1, or spins of -1 or +1; a MIP solver must keep the variables whole"
        raise InputError(message, hint=hint)
    if ((values == 0).any(axis=1) & (values < 0).any(axis=1)).any():
        raise InputError("the sample holds both 0 and -1", hint="give either bits or spins")
    return (values > 0).astype(np.int8)
