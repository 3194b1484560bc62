"""Models with every curve, scaling and kind of column, and rows that try them hard."""

from dataclasses import replace
from functools import cache, partial
from unicodedata import normalize

import numpy as np
import pytest

import qkanc
from qkanc.api.models import Model
from qkanc.curves import Fourier
from qkanc.language.notation import notation
from qkanc.network.lattice import Lattice

NASTY = ["<script>", "[red]", "a*/b", "=1+1", "lambda", 'q"\\', "größe??/"]
COLOURS = ["red", "dark green", "dark-green", "blå", "*/", "<b>"]

EVERYTHING = """
model {{
    inputs a, b, c, d, e, hour in [0, 24]: periodic, colour, size in [1, 2, 5]: class
    outputs {outputs}
    layer * -> 3 {{
        curve = bspline(intervals = 3); scale = minmax; encoding = binary(5)
        edge a -> 2 {{ curve = bezier(3); scale = quantile }}
        edge b -> * {{ curve = gaussian(4); scale = log }}
        edge c -> * {{ curve = bspline(intervals = 4, degree = 2, base = silu); scale = quantile }}
        edge d -> 1, 3 {{ curve = fourier(2); encoding = binary(10) }}
        edge e -> * {{ curve = bspline(intervals = 2, degree = 1) }}
    }}
    layer 3 -> 2 {{
        curve = bspline(intervals = 3, base = silu); encoding = radix2(-2, 0, signed = true)
        edge 2 -> * {{ curve = gaussian(3) }}
        edge 3 -> 1 {{ curve = fourier(1) }}
    }}
    layer 2 -> * {{ curve = bezier(2); encoding = binary(6) }}
}}
minimize {loss}(train)
"""

SHAPED = """
model {{
    inputs a, b, colour
    outputs {outputs}
    layer * -> 2 {{
        curve = bspline(intervals = 3); scale = minmax; encoding = binary(4)
        edge a -> * {{ shape = increasing }}
        edge b -> * {{ shape = decreasing }}
    }}
    layer 2 -> * {{ curve = bspline(intervals = 3); encoding = unary(5) }}
}}
minimize {loss}(train)
"""

CASES = {
    "regression": (EVERYTHING, "y", "mse"),
    "two outputs": (SHAPED, "y, z", "mse"),
    "two classes": (SHAPED, "sign: class", "mse"),
    "two classes, logloss": (SHAPED, "kind: class", "logloss"),
    "three classes": (SHAPED, "third: class", "mse"),
    "three classes, logloss": (EVERYTHING, "third: class", "logloss"),
}


def rows_of(count=120, seed=0, wild=False):
    """Wild rows leave the domains, have empty cells, and hold levels that were never seen."""
    rng = np.random.default_rng(seed)
    reach = 3 if wild else 1
    rows = {
        "a": rng.normal(size=count) * reach,
        "b": rng.lognormal(3, reach, count) - 30 * wild,
        "c": 1e-4 * rng.exponential(reach, count),
        "d": 20_000 + rng.uniform(-50, 50, count) * reach,
        "e": rng.uniform(-1, 1, count) * reach,
        "hour": rng.uniform(0, 24, count) * reach - 24 * wild,
        "size": rng.choice([1.0, 2.0, 5.0] + [3.0, 9.0] * wild, count),
        "colour": rng.choice(COLOURS + ["mauve", "", " Dark  Green"] * wild, count),
    }
    y = np.sin(rows["a"]) + rows["e"] * rows["size"]
    if wild:
        for name in list(rows)[:-1]:
            rows[name][rng.random(count) < 0.1] = np.nan
    third = np.array(["high", "low", "*/ mid"])[np.digitize(y, [-0.5, 0.5])]
    labels = {"sign": np.where(y > 0, 7, -1), "kind": np.where(y > 0, "yes", "no"), "third": third}
    return rows | {"y": y, "z": y**2} | labels


def random_model(source, rows, seed=0, off=()):
    """A model with random control points and no training. Edges in `off` are switched off."""
    task = qkanc.compile(source=source, train=rows).task
    wiring, rng = task.network.wiring, np.random.default_rng(seed)
    top = Lattice.declared(wiring).top
    fan_in = np.array(wiring.widths)[wiring.layer_of_point]
    span = (rng.uniform(2, 4, len(wiring.edges))[wiring.edge_of_point]) / np.sqrt(fan_in)
    shaped = np.array([bool(edge.shape) for edge in wiring.edges])[wiring.edge_of_point]
    low = np.where(wiring.is_rise, 0, -span / 2.2)
    for edge, own in zip(wiring.edges, wiring.points, strict=True):
        low[own[0]] += 0.3 * isinstance(edge.curve, Fourier)  # its height has a range of its own
    lattice = Lattice(low, span / top / np.where(shaped, 4, 1), top)
    for index in off:
        lattice = lattice.without(wiring.points[index])
    levels = rng.integers(0, lattice.top + 1)
    changes = {"network": task.network, "recipe": task.recipe, "statistics": {}, "metrics": {}}
    changes |= {"lattice": lattice, "levels": levels, "calibration": None}
    return Model(replace(_any_model().fitted, **changes))


@cache
def _any_model():
    source = "model { outputs y; layer * -> 1 { curve = bezier(1) } }\nminimize mse(train)"
    return qkanc.compile(source=source, train={"x": [0, 1, 2], "y": [0, 1, 3]}).solve()


@cache
def case(name, seed=0):
    source, outputs, loss = CASES[name]
    return random_model(source.format(outputs=outputs, loss=loss), rows_of(), seed, off=[4])


@cache
def nasty_model():
    """Every name is one that some output could mistake for code or markup."""
    rows = rows_of()
    columns = dict(zip(NASTY, [rows[key] for key in [*"abcde", "colour", "hour"]], strict=True))
    columns["</title>*/ $y_1$"] = rows["third"]
    source = """model {
        outputs "</title>*/ $y_1$"
        layer * -> * { curve = bspline(intervals = 3); scale = minmax }
    }"""
    return random_model(source, columns), columns


@cache
def spelling_case():
    """A model with awkward levels, and rows that spell them in many ways."""
    levels = [
        "Straße",
        "É",
        "é",
        "blå bær",
        "01",
        "1",
        "2.50",
        "-7",
        "0",
        "Na",
        "N/A",
        "...",
        "서울",
    ]
    others = ["yes", "True", "É"]
    source = f"""model {{
        inputs k in {notation(levels)}, other in {notation(others)}; outputs y; layer * -> 1
    }}
    minimize mse(train)"""
    changes = [str, str.upper, str.lower, "0{}".format, "{}0".format, "{}.0".format, "{}.".format]
    changes += [
        "\u00a0 {}\t".format,
        partial(normalize, "NFD"),
        lambda s: s.replace(" ", " \u2003"),
    ]
    seeds = [
        *levels,
        *others,
        "-007",
        "Ｙｅｓ",
        "１．０",
        "-0",
        "false",
        "NA",
        "",
        "x" * 200,
        "-",
        "1.2.3",
        "2.5",
    ]
    cells = np.array([b(a(seed)) for seed in seeds for a in changes for b in changes], object)
    train = {"k": levels, "other": (others * 5)[:13], "y": np.arange(13.0)}
    return random_model(source, train), {"k": cells, "other": cells}


def nodes_of(model, rows):
    return model.predictor.outputs(model.input_rows(rows).whole())


def assert_close(found, wanted, tolerance=1e-9):
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


ONE_LAYER = """
{data}
model {{
    inputs a, b, c, d, e, hour in [0, 24]: periodic, colour, size: class, kids, day: date
    outputs {outputs}
    layer * -> * {{
        curve = bspline(intervals = 3); encoding = binary(6)
        edge a -> * {{ curve = bezier(3); scale = quantile }}
        edge b -> * {{ curve = gaussian(4); scale = log; beyond = line }}
        edge c -> * {{ curve = bspline(intervals = 4, degree = 2, base = silu); scale = ranks }}
        edge d -> * {{ curve = fourier(2); beyond = line }}
        edge e -> * {{ curve = bspline(intervals = 7, degree = 1) }}
    }}
}}
minimize {loss}(train) + auto * roughness
"""


def dated_rows(count=400, seed=0, wild=False):
    """`rows_of`, with hours over three years, counts, an exposure, and empty and far cells."""
    rows, rng = rows_of(count, seed, wild), np.random.default_rng(seed + 100)
    rows["day"] = 44_000 + rng.integers(-5000 * wild, 26_000 + 9000 * wild, count) / 24
    rows["kids"] = rng.integers(-wild, 5 + 2 * wild, count).astype(float)
    rows["years"], rows["claims"] = rng.uniform(0.1, 3, count), rng.poisson(2, count)
    rows["e"][:3], rows["e"][3:5], rows["a"][5:40] = -9999, 1e6, np.nan
    rows["colour"][40:60] = ""
    rows["colour"][rows["colour"] == " Dark  Green"] = "mauve"
    rows["day"][60 : 60 + 5 * wild] = np.nan
    return rows


@cache
def one_layer(outputs="y", loss="mse", seed=0):
    data = "data { exposure = years }" * (loss == "poisson")
    source = ONE_LAYER.format(data=data, outputs=outputs, loss=loss)
    with pytest.warns(qkanc.QkancWarning, match="taken as empty"):
        return random_model(source, dated_rows(), seed)
