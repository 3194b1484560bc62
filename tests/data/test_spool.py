"""A text file too large for memory is parsed once, and reads the same afterwards."""

import numpy as np
import pytest

from qkanc.data import open_source
from qkanc.data.text import delimited

KINDS = {"x": "number", "site": "text"}
X = np.arange(5000) / 4


@pytest.fixture
def rows(tmp_path, monkeypatch, streaming):
    monkeypatch.setattr(delimited, "BLOCK", 4096)
    monkeypatch.setenv("QKANC_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "rows.csv"
    path.write_text("x,site\n" + "".join(f"{x},site {k % 7}\n" for k, x in enumerate(X)))
    return open_source(path).select(KINDS)


def assert_whole(table):
    np.testing.assert_array_equal(table.columns["x"], X)
    site = table.columns["site"]
    assert [site.categories[code] for code in site.codes] == [
        f"site {k % 7}" for k in range(len(X))
    ]


def test_later_passes_parse_nothing_and_leave_nothing(rows, tmp_path, monkeypatch):
    rows.survey()
    monkeypatch.setattr(delimited.DelimitedFile, "read", None)
    assert len(list(rows.batches())) > 1
    assert_whole(rows.whole())
    assert not list((tmp_path / "cache").iterdir())


def test_a_row_is_still_located_by_its_line(rows):
    rows.survey()
    *_, last = rows.batches()
    assert last.locate(last.rows - 1).line == len(X) + 1


def test_with_no_room_the_text_is_parsed_again(rows, tmp_path, monkeypatch):
    monkeypatch.setenv("QKANC_CACHE", str(tmp_path / "rows.csv" / "cache"))
    rows.survey()
    assert_whole(rows.whole())
