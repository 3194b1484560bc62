"""Contributions, against Shapley values that are worked out from the curves alone."""

import io
from dataclasses import replace
from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.curves.basis import basis_matrix
from qkanc.model.coalitions import coalitions_of
from tests.support.tables import smooth_rows


def trained(model, rows, rest=""):
    return qkanc.compile(source=f"model {{ {model} }}\n{rest}", train=rows).solve()


def brute_force(value, players):
    """Shapley values by their definition. `value` takes a set of players."""
    known = {
        frozenset(some): value(set(some))
        for size in range(players + 1)
        for some in combinations(range(players), size)
    }
    return np.array(
        [
            sum(
                factorial(len(s)) * factorial(players - 1 - len(s)) * (known[s | {player}] - own)
                for s, own in known.items()
                if player not in s
            )
            / factorial(players)
            for player in range(players)
        ]
    )


@pytest.fixture(scope="module")
def mixed():
    rows = pd.DataFrame(smooth_rows(400))
    rows["kind"] = np.resize(["a", "b", "b", "c"], 400)
    rows["day"] = pd.date_range("2024-01-01", periods=400)
    rows["y1"] += (rows["kind"] == "a") + (rows["day"].dt.dayofweek > 4)
    rows.loc[::9, "x2"] = np.nan
    return rows


@pytest.fixture(scope="module")
def deep():
    rows = pd.DataFrame(np.random.default_rng(0).random((300, 8))).add_prefix("x")
    rows["y"] = np.sin(3 * rows @ 0.7 ** np.arange(8))
    model = """inputs * ; outputs y
        layer * -> 2 { curve = bezier(1); scale = minmax }; layer 2 -> 1 { curve = bezier(4) }"""
    return trained(model, rows, "minimize mse(train) + 1e-6 * ridge"), rows


def shapley_values(model, rows, count):
    t = (rows - rows.min()) / (rows.max() - rows.min())
    terms = np.zeros((len(rows), len(model.inputs), 2))
    for edge, points in model.fitted.curves:
        if not edge.layer:
            cells = t[model.inputs[edge.source]].to_numpy()
            terms[:, edge.source, edge.target] = basis_matrix(edge.curve, cells) @ points
    means = terms.mean(axis=0)

    def value(present):
        nodes = sum(terms[:count, at] if at in present else means[[at] * count] for at in range(8))
        later = (each for each in model.fitted.curves if each[0].layer)
        return sum(basis_matrix(e.curve, nodes[:, e.source].copy()) @ own for e, own in later)

    return brute_force(value, 8).T, value(set())[0]


def test_a_deep_network_gives_shapley_values(deep):
    model, rows = deep
    expected, baseline = shapley_values(model, rows, 20)
    assert model.baseline == pytest.approx(baseline, abs=1e-8)
    np.testing.assert_allclose(model.contributions(rows[:20]), expected, atol=1e-8)
    sampled = model.contributions(rows[:20], coalitions=200)
    assert 0 < np.abs(sampled - expected).sum() < 0.03 * np.abs(expected).sum()
    np.testing.assert_allclose(sampled.sum(axis=1) + baseline, model.predict(rows[:20]), atol=1e-8)
    with pytest.raises(qkanc.InputError, match="whole number"):
        model.contributions(rows, coalitions=2**30)


@pytest.mark.parametrize("coalitions", [None, 200])
def test_a_row_does_not_depend_on_its_neighbours(deep, coalitions):
    model, rows = deep
    together = model.contributions(rows, coalitions)
    assert (model.contributions(rows[::-1], coalitions)[::-1] == together).all()
    assert (model.contributions(rows[77:78], coalitions) == together[77]).all()


@pytest.mark.parametrize(("players", "most"), [(9, 18), (9, 200), (60, 1000)])
def test_sampled_orders_are_exact_for_pairs(players, most):
    plan, pairs = coalitions_of(players, most), np.random.default_rng(0).normal(size=(players,) * 2)
    members = np.zeros((len(plan.parents), players))
    for at in range(1, len(members)):
        members[at] = members[plan.parents[at]] + np.eye(players)[plan.added[at]]
    values = np.einsum("ci,ij,cj->c", members, pairs, members)
    np.testing.assert_allclose(plan.weights @ values, (pairs + pairs.T).sum(axis=1) / 2, atol=1e-10)


@pytest.mark.parametrize(("loss", "slack"), [("mse", 1e-7), ("huber", 0.02)])
def test_one_layer_gives_each_columns_effect_about_its_mean(mixed, loss, slack, tmp_path):
    objective = f"minimize {loss}(train) + auto * roughness"
    model = trained("inputs *, day: date; outputs y1; layer * -> 1", mixed, objective)
    found = model.contributions(mixed)
    assert model.inputs == ["x1", "x2", "kind", "day"]
    np.testing.assert_allclose(found.sum(axis=1) + model.baseline, model.predict(mixed), atol=1e-9)
    assert (np.abs(found.mean(axis=0)) < slack * found.std(axis=0)).all()
    for at, name in enumerate(model.inputs):
        moved = mixed.assign(**{name: np.roll(mixed[name], 1)})
        change = model.predict(moved) - model.predict(mixed)
        np.testing.assert_allclose(change, np.roll(found[:, at], 1) - found[:, at], atol=1e-9)
    model.for_prediction().save(tmp_path / "light.qkm")
    assert (qkanc.load(tmp_path / "light.qkm").contributions(mixed) == found).all()
    assert model.contributions(mixed.assign(kind="new"))[:, 2] == pytest.approx(0, abs=slack)


def test_the_reference_follows_an_update(deep):
    model, rows = deep
    more = rows[rows["x0"] > 0.5].assign(y=lambda some: some["y"] + 0.01)
    model, rows = model.update(more), pd.concat([rows, more])
    assert model.baseline == pytest.approx(shapley_values(model, rows, 1)[1], abs=1e-8)


def test_a_model_that_knows_no_means_starts_from_the_medians(deep):
    model, rows = deep
    bare = qkanc.Model(replace(model.fitted, statistics={}))
    medians = {each.name: each.fill for each in model.fitted.network.inputs}
    assert bare.baseline == pytest.approx(model.predict(medians)[0])
    assert medians["x0"] == pytest.approx(rows["x0"].median(), abs=0.01)


def test_an_exposure_has_its_own_part():
    rows = smooth_rows()
    rows["years"] = np.resize([0.5, 1, 4], 200)
    rows["y1"] = np.random.default_rng(0).poisson(np.exp(rows["y1"]) * rows["years"])
    model = trained("outputs y1; layer * -> 1", rows, "data { exposure = years }")
    found = model.contributions(rows)
    np.testing.assert_allclose(found[:, 2], np.log(rows["years"]))
    np.testing.assert_allclose(np.exp(found.sum(axis=1) + model.baseline), model.predict(rows))


def test_the_command_writes_a_set_for_each_class(command, loans, loans_file):
    rows = {**loans, "status": np.array(list("abc"))[np.digitize(loans["x1"], [0, 1])]}
    model = trained("outputs status: class; layer * -> *", rows)
    model.save("m.qkm")
    assert model.contributions(rows).shape == (300, 2, 3)
    text = command("predict", "m.qkm", loans_file, "--contributions", "--probabilities")
    table = pd.read_csv(io.StringIO(text))
    parts = "baseline({})", "contribution(x1, {})", "contribution(x2, {})"
    odds = np.exp([sum(table[each.format(label)] for each in parts) for label in "abc"]).T
    chances = table[["p(a)", "p(b)", "p(c)"]]
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), chances, atol=1e-9)
