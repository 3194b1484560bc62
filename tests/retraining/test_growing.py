"""Any network's domains grow, and its function on the old ones stays as it was."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import qkanc
from qkanc.curves.basis import basis_matrix
from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.curves.stretching import restriction
from qkanc.data import open_source
from qkanc.network.far_cells import usual_extents
from qkanc.network.growing import Grower, argument_maps
from qkanc.network.network_json import network_from_json, network_to_json
from qkanc.retraining.carrying import carried_points

RNG = np.random.default_rng(0)
SKEWED = 1 + RNG.exponential(size=300)


def network_of(options, a=SKEWED):
    text = f"model {{ outputs y, z; layer * -> * {{ {options} }} }}"
    rows = {"a": a, "y": np.arange(300.0) % 7, "z": np.arange(300.0) % 5}
    return qkanc.compile(source=text, train=rows).driver.task.network


def t_of(network, cells):
    x = variable()
    return evaluate(network.channel_expressions([x])[:1], {x: cells}, numpy_operations())[0]


def values(network, points, cells):
    pairs = zip(network.wiring.edges, network.wiring.points, strict=True)
    return np.array([basis_matrix(e.curve, t_of(network, cells)) @ points[own] for e, own in pairs])


@pytest.mark.parametrize("scale", ["minmax", "log", "quantile", "ranks"])
@pytest.mark.parametrize(
    "curves",
    [
        "curve = bspline(6)",
        "curve = bspline(16, degree = 1)",
        "curve = bezier(4)",
        "curve = fourier(2, period = 0.7)",
        "curve = bspline(6); edge a -> z { curve = bspline(4, degree = 2) }",
        "curve = bspline(5); edge a -> z { curve = bezier(2) }",
    ],
)
def test_the_old_domain_keeps_its_function(curves, scale):
    first = network = network_of(f"scale = {scale}; {curves}")
    points = RNG.normal(size=first.wiring.size)
    wanted = values(first, points, SKEWED)
    for low, high in (2, SKEWED.max() + 0.01), (0.95, 2), (2, SKEWED.max() + 3):
        old, network = network, Grower(network).covering({"a": (low, high)})
        assert network.inputs[0].low <= low < high <= network.inputs[0].high
        points = carried_points(SimpleNamespace(network=old, points=points), network)
        assert values(network, points, SKEWED) == pytest.approx(wanted, abs=1e-9)
    offset, slope = argument_maps(first, network)[0]
    assert t_of(network, SKEWED) == pytest.approx(offset + slope * t_of(first, SKEWED), abs=1e-12)
    assert network_from_json(json.loads(json.dumps(network_to_json(network)))) == network


def test_a_long_trend_joins_intervals_and_stays_within_the_first_functions():
    first = network = network_of("scale = minmax; curve = bspline(5)")
    for high in np.geomspace(10, 1e6, 60):
        network = Grower(network).covering({"a": (-high / 7, high)})
        assert network.inputs[0].high >= high
        assert network.wiring.edges[0].curve.intervals <= 32
    old, new = (each.wiring.edges[0].curve for each in (first, network))
    matrix = restriction(old, new, argument_maps(first, network)[0])
    found = basis_matrix(old, t_of(first, SKEWED)) @ matrix.T
    assert found == pytest.approx(basis_matrix(new, t_of(network, SKEWED)), abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        "curve = gaussian(5)",
        "curve = fourier(2)",
        "curve = bspline(4, base = silu)",
        "scale = minmax; edge a -> z { scale = log }",
    ],
)
def test_what_cannot_grow_exactly_stays(options):
    network = network_of(options)
    assert Grower(network).covering({"a": (0.5, 20)}) is network


def test_slack_and_size():
    network = network_of("scale = minmax; curve = bspline(6)")
    assert Grower(network).covering({"a": (0.9, 2)}, slack=0.1) is network
    for high in range(10, 100, 7):
        network = Grower(network, keeps_size=True).covering({"a": (0, high)})
        assert network.inputs[0].high >= high
        assert network.wiring.edges[0].curve.intervals <= 6


def test_a_constant_gains_a_knot_for_each_step():
    network = network_of("", np.ones(300))
    for month in range(2, 13):
        network = Grower(network, {"a"}).covering({"a": (month, month)})
    assert (network.inputs[0].low, network.inputs[0].high) == (1, 12)
    assert str(network.wiring.edges[0].curve) == "bspline(intervals = 11, degree = 1)"


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ([0.5, 1.5, 1e9, -9999], (0, 1.5)),
        ([-9999] * 40 + [-0.25], (-0.25, 1)),
        ([*np.linspace(50, 51, 40), 1e9], (0, 51)),
        ([*np.linspace(1, 9, 5000), *[1e9] * 30], (0, 9)),
        ([0.5, np.nan, 1e9], None),
    ],
)
def test_far_cells_stretch_no_domain(cells, wanted):
    network = network_of("scale = minmax", np.linspace(0, 1, 300))
    rows = open_source({"a": np.array(cells, float)}).select({"a": "number"}, [])
    assert usual_extents(network, rows).get("a") == wanted
