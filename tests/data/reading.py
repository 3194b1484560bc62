"""Reading sources into plain lists, for comparison."""

from qkanc.data import Text, open_source


def cells(column):
    if isinstance(column, Text):
        return [column.categories[code] if code >= 0 else None for code in column.codes]
    return [None if value != value else value for value in column.tolist()]


def read(data, kinds=None, required=(), **options):
    source = open_source(data, **options)
    kinds = kinds or {name: source.kind(name) for name in source.names}
    table = source.select(kinds, required).whole()
    assert all(len(cells(column)) == table.rows for column in table.columns.values())
    return {name: cells(column) for name, column in table.columns.items()}
