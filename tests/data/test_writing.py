import csv
import io

import numpy as np

from qkanc.data import Text, write_csv


def written(*batches):
    file = io.BytesIO()
    write_csv(file, batches)
    return file.getvalue().decode()


def test_floats_round_trip():
    random = np.random.default_rng(0)
    values = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    header, *lines = written({"y": values[::2]}, {"y": values[:0]}, {"y": values[1::2]}).split()
    assert header == "y"
    assert list(map(float, lines)) == [*values[::2], *values[1::2]]


def test_labels_stay_text():
    labels = ["-1", "+", 'a,"b"\nc', "é", "=1+1", "@SUM(A1)", " -2+3", "\tx", None]
    rows = list(csv.reader(io.StringIO(written({"=k": labels, "p q": np.arange(9)}))))
    assert rows[0] == ["'=k", "p q"]
    inert = ["'=1+1", "'@SUM(A1)", "' -2+3", "'\tx", ""]
    assert [row[0] for row in rows[1:]] == labels[:4] + inert


def test_an_empty_label_is_still_a_row():
    assert written({"k": Text(np.array([1, -1]), ("a", "007"))}) == 'k\n"007"\n""\n'
