"""Files of format 2 keep their meaning: their predictions, their intervals and their batches.

Each fixture is its source trained on `year(0, 2)`, then updated with `year(2)`. The figures are
what it gave for LATER when it was written.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qkanc

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")
SOURCES = {
    "sales": """model { inputs day, price, shop; outputs sales; layer * -> 1 }
        minimize logmse(train) + auto * roughness""",
    "claims": """data { exposure = years }
        model { inputs price, shop; outputs claims; layer * -> 16; layer 16 -> 1 }""",
    "bound": """model { inputs price, shop; outputs sales; budget = bytes(64); layer * -> 1 }
        minimize quantile(train, 0.9) + auto * roughness""",
    "busy": """model {
        inputs price, shop; outputs busy; positive = "no"; threshold = 0.3; layer * -> 1 }""",
}
LATER = {
    "day": pd.to_datetime(["2022-06-01", "2024-03-01"]),
    "price": [1.2, np.nan],
    "shop": ["north", "new"],
    "years": [1, 2.5],
}
GAVE = {
    "sales": [[340.34217, 302.51605, 381.62961], [706.76472, 434.6495, 1147.8604]],
    "claims": [[4.3495191, 1.0, 10.0], [9.6616701, 2.0, 26.0]],
    "bound": [[360.08315, 133.66441, 513.80118], [344.66145, 129.81322, 467.03715]],
    "busy": [[0.0, 0.75120748, 0.24879252], [1.0, 0.66340627, 0.33659373]],
}


def year(first, count=1):
    """Every fifth day. Prices rise past their domain, and a shop opens in the third year."""
    k = np.arange(73 * first, 73 * (first + count))
    price, noise = 1 + k * 37 % 101 / 100 * (1 + (k >= 146)), k * 53 % 103 / 102 - 0.5
    shop, years = k % (2 + (k >= 146)), 1 + k % 5
    sales = np.exp(5 + k / 200 + 0.3 * np.sin(k / 11.6) + shop / 4 + noise / 5) / price
    return pd.DataFrame(
        {
            "day": np.datetime64("2020-01-01") + 5 * k,
            "price": np.where(k % 17, price, np.nan),
            "shop": np.array(["north", "south", "west"])[shop],
            "years": years,
            "sales": sales.round(2),
            "claims": (years * sales / 50).round(),
            "busy": np.where(sales > 150, "yes", "no"),
        }
    )


def stored(name):
    return qkanc.load(Path(__file__).parents[1] / "fixtures" / f"format-2-{name}.qkm")


def answers(model):
    more = model.predict_interval if model.classes is None else model.predict_proba
    found = model.predict(LATER)
    return np.column_stack([found if model.classes is None else found == "no", more(LATER)])


@pytest.mark.parametrize("name", SOURCES)
def test_it_gives_what_it_did(name):
    np.testing.assert_allclose(answers(stored(name)), GAVE[name], rtol=1e-6)


@pytest.mark.parametrize("name", SOURCES)
def test_it_knows_its_batches_and_goes_on_learning(name):
    model, newer = stored(name), year(3)
    with pytest.raises(qkanc.InputError, match="in the model already"):
        model.update(year(2))
    loss = model.fitted.recipe.loss.name
    assert model.update(newer).score(newer)[loss] < model.score(newer)[loss]


def test_its_statistics_give_up_a_batch():
    model = stored("sales").update(remove=year(2))
    fresh = qkanc.compile(source=SOURCES["sales"], train=year(0, 2)).solve()
    np.testing.assert_allclose(model.predict(year(0, 2)), fresh.predict(year(0, 2)), rtol=0.05)
