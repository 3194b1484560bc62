import gzip
import os
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from qkanc.base.errors import InputError
from qkanc.data import files, open_source
from qkanc.data.text import delimited
from tests.data.reading import read

ROWS = [[f"{n - 20.25}", f"{1000 * n + 0.5}", "ab"[n % 2]] for n in range(60)]
TABLE = {
    "x": [n - 20.25 for n in range(60)],
    "y": [1000 * n + 0.5 for n in range(60)],
    "k": ["a", "b"] * 30,
}


def spelled(separator=",", end="\n", header=True, cell=str):
    rows = [["x", "y", "k"]] * header + ROWS
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def european(cell):
    return f"{float(cell):_}".replace(".", ",").replace("_", ".") if "." in cell else cell


LAYOUTS = {
    "plain": lambda **options: spelled(**options),
    "semicolons": lambda **options: spelled(";", **options),
    "tabs": lambda **options: spelled("\t", **options),
    "bars": lambda **options: spelled(" | ", **options),
    "aligned": lambda **options: spelled(" ", cell="{:>10}".format, **options),
    "runs of tabs": lambda **options: spelled("\t", **options).replace("5\ta", "5\t\ta"),
    "spaced quotes": lambda **options: spelled(", ", cell='"{}"'.format, **options),
    "crlf": lambda **options: spelled(end="\r\n", **options),
    "cr": lambda **options: spelled(end="\r", **options),
    "bom": lambda **options: "\ufeff" + spelled(**options).rstrip(),
    "blank lines": lambda **options: spelled(end="\n \n\n", **options),
    "trailing separator": lambda **options: spelled(end=",\n", **options),
    "padding": lambda **options: spelled(**options) + ",,\n" * 100,
    "title": lambda **options: "Sales report,,\n,,\n" + spelled(**options),
    "comments": lambda **options: "# From: me\n# On: 2024-01-01\n" + spelled(**options),
    "sep line": lambda **options: "sep=;\n" + spelled(";", **options),
    "fence": lambda **options: "```csv\n" + spelled(**options) + "```\n",
    "decimal commas": lambda **options: spelled(";", cell=european, **options),
    "spaced decimal commas": lambda **options: spelled(" ", cell=european, **options),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, saved, either_way):
    assert read(saved(LAYOUTS[layout]())) == TABLE
    assert read(saved(LAYOUTS[layout]()), columns=["p", "q", "r"])["q"] == TABLE["y"]
    bare = saved(LAYOUTS[layout](header=False))
    assert read(bare) == dict(zip(["c1", "c2", "c3"], TABLE.values(), strict=True))
    assert read(bare, columns=["x", "y", "k"]) == TABLE


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("a,b\nkg,m\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("Rows:,1\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("Group,\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("a,b\nNA,\n,\n1,2\n", {"a": [None, None, 1], "b": [None, None, 2]}),
        (",\n1,2\n", {"c1": [None, 1], "c2": [None, 2]}),
        (",a,a\n0,1.5,2\n", {"c1": [0], "a": [1.5], "a_2": [2]}),
        ('"a" "b"\n"1" 5 6\n"2" 5 6\n"3" 7 8\n', {"c1": [1, 2, 3], "a": [5, 5, 7], "b": [6, 6, 8]}),
        ("# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("0,1,2\n0.5,1.5,2\n", {"0": [0.5], "1": [1.5], "2": [2]}),
        ("0,1,y\n0.5,1.5,2\n", {"0": [0.5], "1": [1.5], "y": [2]}),
        ("0,1,2\n3,4,5\n", {"c1": [0, 3], "c2": [1, 4], "c3": [2, 5]}),
        ("k,2019,2020\na,5,7\nb,6,9\n", {"k": ["a", "b"], "2019": [5, 6], "2020": [7, 9]}),
        ("1.5,2,a\n", {"c1": [1.5], "c2": [2], "c3": ["a"]}),
        ("p,q\na,b\na,c\n", {"p": ["a", "a"], "q": ["b", "c"]}),
        ("a,b\na,c\nd,b\n", {"c1": ["a", "a", "d"], "c2": ["b", "c", "b"]}),
        ('x\n1\n""\n\n2\n\n', {"x": [1, None, None, 2]}),
        ("x\n\n1\n2\n", {"x": [None, 1, 2]}),
        ("x\n\n1\n\n2\n\n3\n", {"x": [1, 2, 3]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ('a,b\n"x\n\ny, ""z""",1\n5" nail,2\n', {"a": ['x\n\ny, "z"', '5" nail'], "b": [1, 2]}),
        ("k,x\n-,-\nNone,none\nNA,1\n+,2\n", {"k": ["None", None, "+"], "x": [None, 1, 2]}),
        ("k,x\n+,1\n-,-\n+,3\n", {"k": ["+", "-", "+"], "x": [1, None, 3]}),
        ("a,b\n1,1\n\x112,2\n3,3\n", {"a": [1, None, 3], "b": [1, 2, 3]}),
        ('a,b\n"1,234",0.5\n987,1.5\n', {"a": [1234, 987], "b": [0.5, 1.5]}),
        ("a;b\n1,234;0,5\n", {"a": [1.234], "b": [0.5]}),
    ],
)
def test_small_files(text, table, saved):
    assert read(saved(text)) == table


@pytest.mark.parametrize(
    ("text", "expected", "table"),
    [
        ("1,2\n3,4\n", ["1", "2"], {"1": [3], "2": [4]}),
        ("a,b\n", ["c1", "c2"], {"c1": ["a"], "c2": ["b"]}),
        ("1,2,\n", ["c1", "c3"], {"c1": [1], "c2": [2], "c3": [None]}),
        ("Body mass\n1\n", ["body mass"], {"Body mass": [1]}),
    ],
)
def test_expected_names_settle_the_header(text, expected, table, saved):
    assert read(saved(text), expected=expected) == table


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1e-3", 0.001),
        ("1.5D+02", 150),
        ("−2.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("12.5%", 0.125),
        ("-$1,234.50", -1234.5),
        ("1\u00a0234.5 €", 1234.5),
        ("１．５", 1.5),
    ],
)
def test_spellings_of_numbers(cell, number, saved, either_way):
    assert read(saved("a\tb\n" + "0.5\t1\n" * 40 + f"{cell}\t1\n"))["a"][-1] == number


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d 02:00:00+02:00",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_spellings_of_dates(spelling, saved, either_way):
    days = pd.date_range("2024-01-01", periods=14).repeat(2)
    text = "day;y\n" + "".join(f"{day:{spelling}};1\n" for day in days)
    serials = [45292 + n // 2 for n in range(28)]
    assert read(saved(text))["day"] == read({"day": days})["day"] == serials


def test_times_have_the_same_bits_however_they_are_read(saved):
    times = pd.Timestamp("2024-02-28") + pd.to_timedelta(np.arange(50) * 7777_123_457, "us")
    plain = [f"{time:%Y-%m-%d %H:%M:%S.%f}" for time in times]
    wanted = [*read({"t": times})["t"], None]
    assert read({"t": [*plain, "NA"]})["t"] == read({"t": [*plain, " NA"]})["t"] == wanted
    with pytest.raises(InputError, match="row 51"):
        read({"t": [*plain, "2023-02-29"]})


def test_ambiguous_dates_matter_only_if_they_are_used(saved):
    path = saved("day,y\n01/01/2024,1\n01/02/2024,2\n")
    assert read(path, {"y": "number"}) == {"y": [1, 2]}
    with pytest.raises(InputError, match=r"csv:3: column `day` holds '01/02/2024', which is ambig"):
        read(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            spelled() + "\n1,oops,a\n",
            "csv:63: column `y` holds 'oops', which is not a number\n.*class",
        ),
        (spelled() + "1,1_0,a\n", "csv:62: column `y` holds '1_0'"),
        (spelled() + "1,inf,a\n", "csv:62: column `y` holds inf"),
        (spelled() + "1,2\n", "csv:62: this row has 2 cells, but the table has 3"),
        (spelled() + "1,2,a,4\n1,2,a\n", "csv:62: this row has 4 cells"),
        (spelled() + '1,2,"a\n1,2,a\n', "csv:62: this row has a quote"),
        (spelled() + "x,y,k\n1,2,a\n", "csv:62: column `x` holds 'x'"),
        ("oops,2,a\n" + spelled(header=False), "csv:1: column `c1` holds 'oops'"),
        ("1,2\n" + spelled(header=False), "csv:1: this row has 2 cells"),
        ("x,y\n" + spelled(header=False), "csv:1: the header has 2 names, but the rows have 3"),
        ("a,b\n1,2\n3\n", "csv:3: this row has 1 cell,"),
        ("a,b,c\n1,2\n", "csv:2: this row has 2 cells"),
        ("a;b\n1,234;5\n", "csv:2: column `a` holds '1,234', which is ambiguous"),
        (
            "a,b\n2024-01-01,1\n2024-01-02,1\n01/02/2024,1\n",
            "csv:4: .* 1 February 2024 or 2 January",
        ),
        ("a,b\nerr,err\n1,2\n3,4\n", "csv:2: column `a` holds 'err'"),
        ("x,y\n", "a header but no rows"),
        ("\n \n", "the file is empty"),
        (spelled().encode() + "1,2,é".encode("latin-1"), "not UTF-8"),
        (spelled().encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: ascii(value[-16:]),
)
def test_faults_are_named(text, message, saved, either_way):
    with pytest.raises(InputError, match=message):
        read(saved(text))


def test_both_readers_agree_on_messy_files(saved, monkeypatch):
    numbers = ["1", "-2.5", "1e3", " 4 ", "", "NA", "-", "+3", ".5", "5.", '"7"', '""', "nan", "9%"]
    words = ["a", "B ", " c", '"d,e;f"', '"g\nh"', 'i"', '"j""k"', "", "NA", "é", "#1", "1"]
    for seed in range(60):
        pick = random.Random(seed)
        separator = pick.choice([",", ";", "\t", ", "])
        pools = [pick.sample(pool, 4) for pool in (numbers, words, numbers)]
        if '"g\nh"' in pools[1] and 'i"' in pools[1]:
            pools[1].remove('i"')
        lines = [["x", "k", "y"], *[["0.5", "word", "1.5"]] * 30]
        lines += [[pick.choice(pool) for pool in pools] * (pick.random() > 0.03) for _ in range(80)]
        path = saved("\n".join(map(separator.join, lines)))
        kinds = {"x": "number", "k": "text", "y": "number"}
        small = read(path, kinds)
        with monkeypatch.context() as patch:
            patch.setattr(files, "RESIDENT_BYTES", 0)
            patch.setattr(delimited, "HEAD", 100)
            patch.setattr(delimited, "BLOCK", 60)
            assert read(path, kinds) == small


def test_a_lone_column_keeps_its_empty_cells(saved, either_way):
    cells = [1.5, 2.5, None, None, 3.5] * 60
    assert read(saved(pl.DataFrame({"x": cells}).write_csv())) == {"x": cells}


def test_a_column_that_starts_empty_is_judged_further_down(saved, streaming):
    assert open_source(saved("x,k\n" + "1,\n" * 60 + "1,a\n")).kind("k") == "text"


def test_a_small_file_is_parsed_once(saved, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD", 100)
    path = saved(spelled())
    source = open_source(path)
    assert read(source) == TABLE
    path.unlink()
    assert read(source) == TABLE


def test_gzip_and_pipes(saved):
    packed = gzip.compress(spelled().encode())
    assert read(saved(packed, "table.csv.gz")) == TABLE
    with pytest.raises(InputError, match="cannot read this file"):
        read(saved(packed[:-20], "cut.csv.gz"))
    reader, writer = os.pipe()
    os.write(writer, spelled().encode())
    os.close(writer)
    assert read(f"/dev/fd/{reader}") == TABLE
    os.close(reader)


def test_a_small_file_needs_no_heavy_import(saved):
    script = (
        "import sys; from qkanc.data import open_source\n"
        "open_source(sys.argv[1]).select({'x': 'number', 'k': 'text'}).survey()\n"
        "assert not {'pyarrow', 'pandas', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved(spelled())], check=True)


@pytest.mark.parametrize(
    ("name", "separator", "header"),
    [
        ("airfoil_self_noise.dat", "\t", 0),
        ("banknote_authentication.csv", ",", None),
        ("bike_sharing_hour.csv", ",", 0),
        ("concrete.csv", ",", 0),
        ("energy_efficiency.txt", "\t", None),
        ("mpg.csv", ",", 0),
        ("penguins.csv", ",", 0),
        ("power_plant.txt", "\t", None),
        ("winequality-red.csv", ";", 0),
        ("yacht_hydrodynamics.txt", r"\s+", None),
    ],
)
def test_real_tables_read_as_pandas_reads_them(name, separator, header, real_tables):
    path = real_tables / name
    frame = pd.read_csv(path, sep=separator, header=header)
    if "dteday" in frame:
        frame["dteday"] = pd.to_datetime(frame["dteday"])
        frame["instant"] = pd.to_numeric(frame["instant"], errors="coerce")  # one damaged cell
    assert read(path) == read(frame)


@pytest.mark.parametrize(("name", "width"), [("Filip.dat", 2), ("Longley.dat", 7)])
def test_nist_layout(name, width, real_tables):
    columns = [f"v{n}" for n in range(width)]
    table = read(real_tables / name, skip=60, columns=columns)
    assert list(table.values()) == np.loadtxt(real_tables / name, skiprows=60).T.tolist()
    with pytest.raises(InputError, match="skip = N"):
        read(real_tables / name)
