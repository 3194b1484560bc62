import itertools

import numpy as np
import pandas as pd
import pytest

from qkanc.base.errors import InputError
from qkanc.data import open_source, split
from tests.data.reading import read


def sides(data, holdouts, seed=0, **options):
    shares = split(open_source(data), holdouts, seed, **options)
    return [read(share, {"n": "number"})["n"] for share in shares]


def test_last_and_every():
    data = {"n": range(10)}
    assert sides(data, [(0.2, "last")]) == [list(range(8)), [8, 9]]
    assert sides(data, [(0.1, "last"), (0.2, "last")])[1:] == [[7], [8, 9]]
    assert sides(data, [(0.2, "every")])[1] == [4, 9]
    assert sides({"n": range(7, 15)}, [(0.2, "every")], first_row=7)[1] == [9, 14]


@pytest.mark.parametrize("picks", list(itertools.product(["last", "every", "random"], repeat=2)))
def test_shares_are_disjoint_and_of_the_whole(picks):
    found = sides({"n": np.arange(20_000)}, [(0.15, picks[0]), (0.3, picks[1])])
    assert sorted(itertools.chain(*found)) == list(range(20_000))
    slack = 250 if "random" in picks else 1
    assert [len(side) for side in found] == pytest.approx([11_000, 3000, 6000], abs=slack)


def test_a_random_holdout_goes_by_values_alone(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": np.arange(500),
            "x": np.where(random.random(500) < 0.1, np.nan, random.normal(size=500)),
            "k": random.choice(["a", "b", None], 500),
            "flag": random.random(500) < 0.5,
        }
    )
    rule = [(0.3, "random")]
    held = sides(frame, rule)[1]
    frame.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    frame.to_parquet(tmp_path / "a.parquet")
    for same in (
        frame.iloc[::-1, ::-1],
        frame.astype({"n": float, "k": "category", "flag": int}).rename(columns=str.upper),
        tmp_path / "a.csv",
        tmp_path / "a.parquet",
    ):
        assert sorted(sides(same, rule)[1]) == held
    assert sides(frame[250:], rule)[1] == [n for n in held if n >= 250]
    assert sides(frame.assign(extra=1), rule, columns=dict.fromkeys(frame))[1] == held
    assert sides(frame, rule, seed=1)[1] != held


def test_rows_that_swap_values_between_columns_are_independent():
    a, b = np.divmod(np.arange(10_000), 100)
    held = np.zeros(10_000, bool)
    rows = sides(
        {"n": range(10_000), "a": a, "b": b}, [(0.5, "random")], columns=dict.fromkeys("ab")
    )[1]
    held[np.array(rows, int)] = True
    assert 0.45 < np.mean(held.reshape(100, 100) == held.reshape(100, 100).T) < 0.55


def test_held_rows_do_not_reach_the_survey():
    kept, _ = split(open_source({"n": [1, 2, 3, 99], "k": list("aabz")}), [(0.25, "last")], 0)
    survey = kept.select({"n": "number", "k": "text"}).survey()
    assert (survey.columns["n"].high, survey.columns["k"].counts) == (3, {"a": 2, "b": 1})


def test_some_rows_must_be_kept():
    with pytest.raises(InputError, match="below 1"):
        sides({"n": [1]}, [(0.5, "last"), (0.5, "random")])
