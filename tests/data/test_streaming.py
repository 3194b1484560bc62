import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qkanc.base.errors import InputError
from qkanc.data import files, open_source, parquet, split
from qkanc.data.text import delimited
from tests.data.reading import cells, read


def sample(rows=2000):
    random = np.random.default_rng(1)
    return {
        "x": random.normal(size=rows),
        "t": np.arange(rows) ** 2,
        "two": random.integers(0, 2, rows),
        "k": random.choice(["a", "b", "c"], rows),
    }


@pytest.fixture
def stored(tmp_path):
    def store(columns, name="table.parquet", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name, row_group_size=200, **options)
        return tmp_path / name

    return store


def test_parquet_is_known_by_its_content(stored, either_way):
    assert read(stored(sample(), "a [1] é.dat")) == read(sample())


def test_several_files_match_by_name_and_come_in_order(saved, stored, tmp_path, either_way):
    saved("x,k\n1,a\n", "my [new] é/part-1.csv")
    saved("K;X\nb;2,5\n", "my [new] é/part-2.csv")
    saved("x,k\n", "my [new] é/part-3.csv")
    saved("x,k\n10,a\n", "my [new] é/part-10.csv")
    pattern = tmp_path / "my [new] é/part-*.csv"
    assert read(pattern) == {"x": [1, 2.5, 10], "k": ["a", "b", "a"]}
    assert read([stored({"x": [0], "k": ["c"]}), pattern])["x"] == [0, 1, 2.5, 10]
    with pytest.raises(InputError, match=r"other\.csv: there is no column `k`"):
        read([pattern, saved("x,y\n1,2\n", "other.csv")])


def test_many_files(saved, tmp_path, either_way):
    for n in range(30):
        saved(f"x;day\n{n},5;13/01/2024\n", f"{n}.csv")
    assert read(tmp_path / "*.csv") == {"x": [n + 0.5 for n in range(30)], "day": [45304] * 30}


def test_a_partitioned_folder_keeps_its_columns(tmp_path, saved, either_way):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "year": [2023, 2024, 2024]}, index=[5, 9, 2])
    frame.to_parquet(tmp_path / "set", partition_cols=["year"])
    saved("", "set/_SUCCESS")
    saved("", "set/_temporary/0.parquet")
    assert read(tmp_path / "set") == {"x": [1, 2, 3], "year": [2023, 2024, 2024]}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "a folder, and it holds no Parquet"),
        ("tabel.csv", "no such file\n.*did you mean `table.csv`"),
        ("no/such.csv", "no such file"),
        ("*.tsv", "no file matches"),
        ("book.XLSX", "cannot read this file"),
    ],
)
def test_wrong_paths(name, message, saved, tmp_path):
    saved("x\n1\n")
    saved(b"PK\x03\x04", "book.XLSX")
    with pytest.raises(InputError, match=message):
        open_source(tmp_path / name)


def test_faults_in_parquet(stored, saved, either_way):
    with pytest.raises(InputError, match=r"cut\.parquet: cannot read this file"):
        read(saved(stored(sample()).read_bytes()[:-50], "cut.parquet"))
    data = sample()
    data["x"][1500] = np.inf
    for act in (lambda s: s.survey(), lambda s: list(s.batches())):
        with pytest.raises(InputError, match="row 1501: column `x` holds inf"):
            act(open_source(stored(data)).select({"x": "number"}))
    assert read(stored({"x": [1], "nested": [[1]]}), {"x": "number"}) == {"x": [1]}


@pytest.mark.parametrize("statistics", [True, False])
@pytest.mark.parametrize("gaps", [None, "null", "nan", "text"])
def test_a_streamed_survey_agrees_with_memory(gaps, statistics, stored, streaming):
    data = sample()
    empty = data["x"] > 1
    if gaps == "text":
        data["k"] = pa.array(data["k"], mask=empty)
    elif gaps:
        data["x"] = pa.array(np.where(empty, np.nan, data["x"]), mask=empty & (gaps == "null"))
    kinds = {"x": "number", "t": "number", "two": "number", "k": "text"}
    found, true = (
        open_source(source).select(kinds, ["x", "k"]).survey(["two"])
        for source in (stored(data, write_statistics=statistics), data)
    )
    assert found.rows == true.rows
    assert found.columns["k"] == true.columns["k"]
    assert found.columns["two"].counts == pytest.approx(true.columns["two"].counts, rel=0.1)
    assert np.array_equal(found.columns["t"].sample, true.columns["t"].sample)
    x, true_x = found.columns["x"], true.columns["x"]
    assert (x.low, x.high, x.empty) == (true_x.low, true_x.high, true_x.empty)
    assert np.median(x.sample) == pytest.approx(np.median(true_x.sample), abs=0.1)


def test_a_survey_reads_only_a_few_row_groups(stored, streaming, monkeypatch):
    selection = open_source(stored(sample(20_000))).select(
        {"x": "number", "two": "number"}, ["two"]
    )
    reads, original = [], parquet.RowGroups.read
    monkeypatch.setattr(parquet.RowGroups, "read", lambda *a: reads.append(1) or original(*a))
    assert selection.survey(["two"]).rows == 20_000
    assert len(reads) < 10


def test_a_rare_nan_is_skipped_although_no_footer_counts_it(stored, streaming):
    data = sample()
    data["x"][333] = np.nan
    selection = open_source(stored(data)).select({"x": "number"}, ["x"])
    assert (sum(batch.rows for batch in selection.batches()), selection.skipped) == (1999, 1)


def test_the_sample_of_a_long_stream_is_even(stored, streaming):
    values = np.arange(30_000.0)
    summary = open_source(stored({"t": values})).select({"t": "number"}).survey().columns["t"]
    assert len(summary.sample) <= 4096
    assert np.allclose(summary.sample, np.linspace(0, 30_000, len(summary.sample)), atol=50)


@pytest.mark.parametrize("pick", [None, "last", "every", "random"])
@pytest.mark.parametrize("pattern", ["*.csv", "*.parquet"])
def test_parts_give_the_same_batches(pattern, pick, stored, tmp_path, either_way):
    frame = pd.DataFrame(sample(450))
    for n, part in enumerate([frame[:50], frame[50:]]):
        stored(part, f"{n}.parquet")
        part.to_csv(tmp_path / f"{n}.csv", index=False)
    holdouts = [(0.3, pick)] if pick else []
    source = split(open_source(tmp_path / pattern), holdouts, 1)[-1]
    selection = source.select({"x": "number", "k": "text"})
    parts = pickle.loads(pickle.dumps(selection.parts()))

    def listed(batches):
        found = [(*map(cells, batch.columns.values()), batch.locate(0)) for batch in batches]
        # In memory, the files make one batch together.
        return [row for each in found for row in zip(*each[:-1], strict=True)] if joined else found

    joined = source.resident

    assert listed(batch for part in parts for batch in part.batches()) == listed(
        selection.batches()
    )
    assert read(source) == read(split(open_source(frame), holdouts, 1)[-1])


def test_memory_does_not_grow_with_a_text_file(saved, monkeypatch):
    monkeypatch.setattr(files, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(delimited, "HEAD", 1000)
    monkeypatch.setattr(delimited, "BLOCK", 100_000)
    path = saved("x,y\n" + "1.25,2.5\n" * 1_000_000)
    selection = open_source(path).select({"x": "number"})
    next(selection.batches())
    tracemalloc.start()
    total = sum(batch.columns["x"].sum() for batch in selection.batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 1_250_000
    assert peak < path.stat().st_size / 5
