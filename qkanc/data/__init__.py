"""Reads files, data frames and arrays as tables."""

from qkanc.data.holdout import Pick, split
from qkanc.data.opening import open_source
from qkanc.data.options import ColumnFormat
from qkanc.data.source import find_column
from qkanc.data.table import (
    CATEGORY_LIMIT,
    Category,
    CategorySummary,
    Column,
    Except,
    Kind,
    Nonzero,
    NumberSummary,
    Selection,
    Source,
    Survey,
    Table,
    Text,
)
from qkanc.data.writing import write_csv

__all__ = [
    "CATEGORY_LIMIT",
    "Category",
    "CategorySummary",
    "Column",
    "ColumnFormat",
    "Except",
    "Kind",
    "Nonzero",
    "NumberSummary",
    "Pick",
    "Selection",
    "Source",
    "Survey",
    "Table",
    "Text",
    "find_column",
    "open_source",
    "split",
    "write_csv",
]
