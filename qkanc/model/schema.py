"""What a model remembers of its training table, so that later tables are read the same way."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from qkanc.base.untrusted import expect
from qkanc.data import ColumnFormat, Source
from qkanc.data.dates import ORDERS
from qkanc.data.options import Measure, fold


@dataclass(frozen=True)
class Schema:
    """The training table's column names, in order, and how its cells are written.

    `formats` has the columns of numbers whose format is not the default. `comments` and `empty` are
    the options of `table(...)`. The categories are kept in the network.
    """

    columns: tuple[str, ...] = ()
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict, hash=False)
    comments: bool | None = None
    empty: tuple[str, ...] = ()
    as_format_1: bool = False

    @staticmethod
    def of(source: Source, numbers: Collection[str], options: Mapping[str, Any]) -> "Schema":
        formats = {name: own for name in numbers if (own := source.format(name)) != ColumnFormat()}
        return Schema(source.names, formats, options.get("comments"), options.get("empty", ()))

    def read_options(self) -> dict[str, Any]:
        """The keyword arguments that make `open_source` read a table by this schema."""
        formats = {fold(name): own for name, own in self.formats.items()}
        kept = {key: getattr(self, key) for key in ("comments", "empty", "as_format_1")}
        return {"formats": formats, **kept}

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"formats": {name: asdict(own) for name, own in self.formats.items()}}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Schema":
        formats = {name: ColumnFormat(**own) for name, own in data["formats"].items()}
        options = data["comments"], tuple(data["empty"]), bool(data["as_format_1"])
        schema = Schema(tuple(data["columns"]), formats, *options)
        texts = [*schema.columns, *schema.empty, *(each.unit for each in formats.values())]
        expect(all(isinstance(text, str) for text in texts), "a name is no text")
        for each in formats.values():
            is_known = each.decimal in (None, ".", ",") and each.dates in (None, *ORDERS)
            expect(is_known and each.measure in get_args(Measure), "a column's format is unknown")
        return schema
