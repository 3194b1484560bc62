"""`predict --keep`."""

import csv
import datetime
import io
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qkanc
from qkanc.data import files
from qkanc.data.text import delimited
from tests.support.tables import smooth_rows

CELLS = ["007", "1.50", "NA", "", "a,b", 'say "hi"', "two\nlines", "-x7", "@ann", "+44 (0)20", "é "]


@pytest.fixture(scope="module")
def model():
    return qkanc.compile(source="model { outputs y1; layer * -> 1 }", train=smooth_rows()).solve()


@pytest.fixture
def predict(command, model):
    model.save("m.qkm")

    def run(data, *words):
        header, *rows = csv.reader(io.StringIO(command("predict", "m.qkm", data, *words)))
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    return run


def written(name, columns):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return name


@pytest.mark.parametrize("is_streamed", [False, True])
def test_cells_are_copied_as_they_were_written(predict, model, monkeypatch, is_streamed):
    if is_streamed:
        monkeypatch.setattr(files, "RESIDENT_BYTES", 0)
        monkeypatch.setattr(delimited, "HEAD", 1000)
        monkeypatch.setattr(delimited, "BLOCK", 1000)
    rows = {
        "id": [f"{at:05}" for at in range(300)],
        "x1": [f"{at / 300:.4f}" for at in range(300)],
        "x2": ["1.0"] * 300,
        "last, first": [*["NA"] * (300 - len(CELLS)), *CELLS],
        "y1": ["3.0"] * 300,
    }
    found = predict(written("new.csv", rows), "--keep", 'ID,"last, first"', "--keep", "x1,y1")
    assert list(found) == ["id", "last, first", "x1", "given(y1)", "y1"]
    assert list(found.values())[:4] == [rows[name] for name in ("id", "last, first", "x1", "y1")]
    assert list(map(float, found["y1"])) == list(model.predict("new.csv"))


def test_parquet_keeps_every_digit(predict):
    kept = {
        "id": ([2**62 + 1, None], ["4611686018427387905", ""]),
        "code": (["007", "NA"], ["007", "NA"]),
        "fee": ([Decimal("1.50"), None], ["1.50", ""]),
        "day": ([datetime.date(2024, 2, 29)] * 2, ["2024-02-29"] * 2),
        "at": ([datetime.datetime(2024, 2, 29, 9, 30)] * 2, ["2024-02-29 09:30:00"] * 2),
        "x1": ([0.1, 1.0], ["0.1", "1"]),
    }
    columns = {name: cells for name, (cells, _) in kept.items()}
    pq.write_table(pa.table(columns | {"x2": [0, 1]}), "new.parquet")
    found = predict("new.parquet", "--keep", ",".join(kept))
    assert [found[name] for name in kept] == [texts for _, texts in kept.values()]


def test_a_cell_that_a_spreadsheet_would_run_stays_text(predict):
    cells = ["=1+1", "@SUM(A1)", "-2+cmd|x!A0"]
    name = written("new.csv", {"note": cells, "x1": [0] * 3, "x2": [1] * 3})
    assert predict(name, "--keep", "note")["note"] == [f"'{each}" for each in cells]


def test_only_its_own_output_is_replaced(predict, command):
    rows = {"id": [1, 2], "x1": [0, 1], "x2": [0, 1], "y1": [5, 6]}
    words = "predict", "m.qkm", written("new.csv", rows), "-o"
    for more in [], [], ["--contributions"], ["--contributions"], []:
        command(*words, "out.csv", "--keep", "id,y1", *more)
    assert "no column `name`" in command(*words, "other.csv", "--keep", "name", status=2)
    assert not Path("other.csv").exists()
    for keep in "id", "id,x1,x2":
        assert "be lost" in command(*words, written("old.csv", rows), "--keep", keep, status=2)


def test_added_columns_tell_its_own_output_unless_more_follow(predict, command):
    rows = {"id": [1, 2], "x1": [0, 1], "x2": [0, 1], "Y1": [5, 6]}
    words = "predict", "m.qkm", written("new.csv", rows), "-o", "out.csv"
    for _ in range(2):
        command(*words, "--keep", "id,Y1", "--interval", "0.9")
    command(*words, "--interval", "0.9")
    edited = Path("out.csv").read_text().replace("\n", ",checked\n")
    Path("out.csv").write_text(edited)
    assert "be lost" in command(*words, "--interval", "0.9", status=2)
    assert Path("out.csv").read_text() == edited
