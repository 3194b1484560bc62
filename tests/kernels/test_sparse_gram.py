import numpy as np
import pytest

import qkanc
from qkanc.objective.blocks import blocks_of
from tests.support.oracle import outputs_of, with_levels
from tests.support.tables import smooth_rows


@pytest.mark.parametrize(
    "layers",
    [
        "layer 3 -> 4 { curve = bspline(2) }; layer 4 -> 2 { curve = bspline(3) }",
        "layer 3 -> 5 { curve = gaussian(3); edge x2 -> 2 { curve = bspline(4, base = silu) } }"
        "; layer 5 -> 3 { curve = fourier(1) }; layer 3 -> 2 { curve = bezier(2) }",
    ],
)
def test_the_local_model_is_gauss_newtons(layers):
    rows = smooth_rows(157, 3, outputs=2)
    source = f"model {{ outputs y1, y2; {layers} }}\nminimize mse(train)"
    problem = qkanc.compile(source=source, train=rows)
    model = problem.solve()
    fitted, (block,) = model.fitted, blocks_of(model.fitted.network.wiring)

    def outputs(levels):
        return outputs_of(with_levels(model, levels).fitted, rows).ravel()

    nudges = np.diag(1e-6 / fitted.lattice.step)
    jacobian = np.array([outputs(fitted.levels + n) - outputs(fitted.levels - n) for n in nudges])
    jacobian /= 2e-6
    residuals = outputs(fitted.levels) - np.column_stack([rows["y1"], rows["y2"]]).ravel()
    local = problem.driver.loss.quadratic_model(fitted.points, block)
    expected = jacobian @ jacobian.T / len(residuals)
    assert local.value == pytest.approx(np.mean(residuals**2))
    np.testing.assert_allclose(local.gradient, jacobian @ residuals / len(residuals), atol=1e-6)
    np.testing.assert_allclose(local.hessian, expected, atol=1e-5 * expected.max())
