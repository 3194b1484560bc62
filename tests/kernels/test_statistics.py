import numpy as np
import pytest

import qkanc
from qkanc.curves.basis import basis_matrix
from qkanc.statistics.features import features_of
from qkanc.statistics.sums import gram_kernel_of
from tests.support.oracle import channel_values
from tests.support.tables import smooth_rows

ONE = "layer * -> 1 {{ curve = {} }}"
CASES = [
    ("MomentKernel", ONE.format("bezier(1)")),
    ("MomentKernel", ONE.format("bezier(6)")),
    ("MomentKernel", ONE.format("bezier(2)") + "; layer 1 -> 1 { curve = bezier(2) }"),
    ("DenseGram", ONE.format("bezier(20)")),
    ("DenseGram", ONE.format("fourier(3)")),
    ("DenseGram", ONE.format("bspline(4)") + "; layer 1 -> 1 { curve = bezier(2) }"),
    ("TileGram", ONE.format("bspline(8)")),
    (
        "TileGram",
        "layer * -> 1 { curve = bspline(9, degree = 1); edge x1 -> 1 { curve = bezier(2) } }",
    ),
    ("WindowGram", ONE.format("bspline(40, base = silu)")),
]


@pytest.mark.parametrize(("kind", "layers"), CASES)
@pytest.mark.parametrize(("count", "weighted"), [(3, False), (1301, True), (140_002, False)])
def test_statistics_are_numpys_gram_matrix(kind, layers, count, weighted):
    rows = smooth_rows(count)
    weights = np.arange(count) % 4 * 0.5 if weighted else np.ones(count)
    source = f"model {{ outputs y1; {layers} }}" + "\ndata { weight = w }" * weighted
    problem = qkanc.compile(source=source, train=rows | ({"w": weights} if weighted else {}))
    task = problem.task
    assert type(gram_kernel_of(task.network, weighted)).__name__ == kind

    features, t = features_of(task.network.wiring), channel_values(task.network, rows)
    bases = [basis_matrix(curve, t[:, channel]).T for channel, curve in features.bases]
    lines = [
        np.prod([np.ones(count), *(bases[base][k] for base, k in feature)], axis=0)
        for feature in features.products
    ]
    assert features.count() == len(lines)
    stacked = np.array([*lines, rows["y1"] - task.network.target.centres[0]])
    expected = (stacked * weights) @ stacked.T
    np.testing.assert_allclose(
        problem.driver.statistics["train"].matrix, expected, atol=1e-12 * count
    )


DECLARED = "model { inputs x1 in [-1, 2], x2 in [-1, 2]; outputs y1; layer 2 -> 1 }"


@pytest.mark.parametrize(
    ("column", "value", "counted"),
    [("y1", np.nan, "skipped"), ("x1", np.nan, "empty"), ("x2", 9.0, "clamped")],
)
def test_one_odd_cell_among_many_rows_is_noticed(column, value, counted):
    rows = smooth_rows(100_000)
    rows[column][77_777] = value
    tally = qkanc.compile(source=DECLARED, train=rows).driver.statistics["train"].tally
    assert getattr(tally, counted) == 1
    assert tally.rows + tally.skipped == 100_000


@pytest.mark.parametrize("count", [50, 100_000])
@pytest.mark.parametrize(("column", "value"), [("x1", np.inf), ("y1", -np.inf), ("y1", 1e200)])
def test_a_huge_cell_is_refused_by_row_and_column(count, column, value):
    rows = smooth_rows(count)
    rows[column][41] = value
    with pytest.raises(qkanc.InputError, match=rf"(?s)42.*`{column}`"):
        qkanc.compile(source=DECLARED, train=rows)
