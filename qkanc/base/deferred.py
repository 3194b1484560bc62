"""A value that is worked out when it is first needed, so that those who never need it never pay."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

# Work that waits keeps its arrays alive, and recurses when it is done.
_MOST_CELLS, _MOST_STEPS = 1 << 22, 128


class Deferred(Generic[Value]):
    """`work` holds about `cells` numbers, and may ask for the values that it `needs`."""

    def __init__(
        self, work: Callable[[], Value], cells: int = 0, needs: "Sequence[Deferred[Any]]" = ()
    ) -> None:
        self._state: tuple[Callable[[], Value], int, int] = work, cells, 1
        cells += sum(each._state[1] for each in needs)
        steps = 1 + max((each._state[2] for each in needs), default=0)
        if cells <= _MOST_CELLS and steps <= _MOST_STEPS:
            self._state = work, cells, steps
        else:
            self.get()

    @staticmethod
    def of(value: Value) -> "Deferred[Value]":
        return Deferred(lambda: value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the value, and nothing that it was made from."""
        return Deferred.of, (self.get(),)

    def get(self) -> Value:
        value = self._state[0]()
        self._state = (lambda: value), 0, 0
        return value
