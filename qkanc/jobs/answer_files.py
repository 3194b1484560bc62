"""The files that solvers write, read into the Python values that `answers` takes."""

import json
import re
from typing import Any

from qkanc.base.errors import InputError

_KINDS = (
    "give a sample set, counts or a list in JSON, a HiGHS or Gurobi solution file, or bit strings"
)
LP_NAME = re.compile(r"x(\d+)_([a-z2-7]{6})")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*([eE][-+]?\d+)?|\.\d+|inf)")


class Sparse(dict[str, float]):
    """A MIP solver's values by name, where a variable that is left out is 0."""


def parse_answer(content: bytes) -> Any:
    try:
        text = content.decode(json.detect_encoding(content)).strip()
    except UnicodeDecodeError:
        raise InputError("this is not text", hint=_KINDS) from None
    if text.startswith(("[", "{", '"')):
        return _from_json(text)
    if text.startswith(("Model status", "Columns")) or LP_NAME.search(text):
        return _solution(text)
    rows = [line.replace(",", " ").split() for line in text.splitlines() if line.strip()]
    if not all(_NUMBER.fullmatch(word) for row in rows for word in row):
        raise InputError("this is not an answer that qkanc reads", hint=_KINDS)
    if all(len(row) == 1 and re.fullmatch("[01]{2,}", row[0]) for row in rows):
        return [row[0] for row in rows]
    numbers = [list(map(float, row)) for row in rows]
    return [row[0] for row in numbers] if all(len(row) == 1 for row in rows) else numbers


def _from_json(text: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON: {error}", hint=_KINDS) from None
    if not isinstance(value, dict):
        return value
    try:
        if "sample_data" in value:  # its `type` varies: OpenJij has a subclass
            import dimod

            return dimod.SampleSet.from_serializable(value)
        if "SolutionInfo" in value:  # Gurobi's
            if not value["SolutionInfo"].get("SolCount"):
                raise _no_solution()
            return Sparse({each["VarName"]: float(each["X"]) for each in value.get("Vars", ())})
    except InputError:
        raise
    except Exception:  # on a damaged sample set, dimod may raise anything
        raise InputError("this answer is damaged", hint="have the solver write it again") from None
    return value


def _no_solution() -> InputError:
    return InputError("the solver found no solution", hint="give it more time, or a smaller model")


def _solution(text: str) -> dict[str, float]:
    """The bits in Gurobi's `.sol`, or in HiGHS's raw, pretty or sparse style."""
    if re.search(r"^# Primal solution values\s+(None|Infeasible)", text, re.MULTILINE):
        raise _no_solution()
    # What follows the columns uses their names again, for dual values and the basis.
    columns = re.split(r"^(?:# Rows|# Dual|Rows)", text, maxsplit=1, flags=re.MULTILINE)[0]
    rows = [line.split() for line in columns.splitlines() if not line.startswith("#")]
    values = {}
    for words in filter(None, rows):
        numbers = list(filter(_NUMBER.fullmatch, words))
        if LP_NAME.fullmatch(words[0]) and numbers and len(numbers) == len(words) - 1:
            values[words[0]] = float(numbers[0])
        elif text.startswith("Columns") and LP_NAME.fullmatch(words[-1]) and len(numbers) > 3:
            values[words[-1]] = float(numbers[3])  # after the index and the two bounds
    if sparse := re.search(r"^# Columns (?:-(\d+)|0).*$", columns, re.MULTILINE):
        listed = [line.split() for line in columns[sparse.end() :].splitlines()]
        if sum(len(words) == 3 for words in listed) != int(sparse[1] or 0):
            raise InputError("this solution is cut short", hint="have the solver write it again")
        if values or not sparse[1] or not int(sparse[1]):
            return Sparse(values)
    if not values:
        hint = "solve the file that `qkanc compile --emit lp` writes, and give its solution"
        raise InputError("this file gives no value to a bit of a build", hint=hint)
    return values
