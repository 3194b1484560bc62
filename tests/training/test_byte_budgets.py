"""A budget in bytes: the table of the integer C fits, now and after an update."""

import re

import numpy as np
import pytest

import qkanc
from qkanc.kernels.stack import stack_of
from qkanc.model.spending import spent
from qkanc.training.reading import scaled_rows
from tests.exports.models import random_model, rows_of
from tests.exports.test_integer_c import DATED, dated_rows
from tests.training.test_budgets import ONE, by_source, compiled, rmse, table, with_kinds

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning", "ignore:rounding has cost")


def table_bytes(model):
    """Counted in the source."""
    words = re.search(
        r"uint16_t model_table\[\] = \{(.*?)\}", model.export("c", precision="int"), re.S
    )
    return 2 * words[1].count("0x")


def test_the_table_fits_and_more_bytes_buy_accuracy():
    rows, later = with_kinds(table()), with_kinds(table(1))
    small, large = (compiled(f"budget = bytes({n}); {ONE}", rows).solve() for n in (30, 70))
    assert table_bytes(small) <= 30 < table_bytes(large) <= 70
    assert set(by_source(large)) == {"wave", "line", "kind"}
    assert rmse(large, later) < 0.08 < 0.3 < rmse(small, later)
    assert table_bytes(large.update(add=with_kinds(table(2), "abcdef"))) <= 70


def test_a_budget_that_nothing_fits_is_refused():
    with pytest.raises(qkanc.InputError, match=r"`bytes\(3\)` allows 3") as caught:
        compiled(f"budget = bytes(3); {ONE}")
    enough = re.search(r"`(bytes\(\d+\))` or more", caught.value.diagnostics[0].hint)[1]
    assert table_bytes(compiled(f"budget = {enough}; {ONE}").solve()) <= int(enough[6:-1])
    with pytest.raises(qkanc.InputError, match="cannot count `gaussian"):
        compiled("budget = bytes(900); layer * -> 2; layer 2 -> 1 { curve = gaussian(3) }")


def test_a_budget_too_small_for_hidden_nodes_gets_one_layer():
    with pytest.raises(qkanc.InputError) as caught:
        compiled("budget = bytes(3)")
    least = int(re.search(r"`bytes\((\d+)\)` or more", caught.value.diagnostics[0].hint)[1])
    for size in least, least + 4:
        task = compiled(f"budget = bytes({size})").task
        assert task.network.wiring.depth == 1
        assert spent(task.network, task.recipe.budget) <= size


@pytest.mark.filterwarnings("ignore:.*`spike` is")
def test_no_control_points_make_the_table_larger_than_was_counted():
    budget = compiled(f"budget = bytes(30); {ONE}").task.recipe.budget
    deep = "model { outputs y; ignore z, sign, kind, third; layer * -> 3; layer 3 -> 1 }"
    for source, rows in (deep, rows_of()), (DATED, dated_rows()):
        model = random_model(source, rows, off=[1, 2])
        assert table_bytes(model) <= spent(model.fitted.network, budget)


def test_a_large_budget_is_spent_on_hidden_nodes_by_thinning():
    rows = table(count=500)
    rows["y"] = np.sin(9 * rows["wave"] * rows["line"]) + 0.02 * np.cos(1e4 * rows["noise"])
    task = compiled("budget = bytes(256)", rows).task
    assert task.choice.nodes == 16
    assert 200 < spent(task.network, task.recipe.budget) <= 256
    scaled = scaled_rows(task.network, task.sets["train"], None)
    found = stack_of(task.network.wiring).forward(scaled.channels.T, task.start)[-1]
    assert np.std(found - scaled.targets) < 0.15 * np.std(rows["y"])
