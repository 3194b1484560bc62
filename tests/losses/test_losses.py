"""Each loss against torch's derivatives, and the manual's new loss through every door."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.losses import LOSSES, RowOutputs

ROOT = Path(__file__).parents[2]
functional = torch.nn.functional


def in_torch(name, nodes, targets):
    if name in ("mse", "logmse"):
        return functional.mse_loss(nodes, targets, reduction="none").mean(1)
    if name == "poisson":
        best = torch.xlogy(targets, targets) - targets
        return 2 * (functional.poisson_nll_loss(nodes, targets, reduction="none") + best).mean(1)
    if name == "gamma":
        ratios = targets / nodes.exp()
        return 2 * (ratios - 1 - ratios.log()).mean(1)
    if name == "huber":
        return functional.huber_loss(nodes, targets, reduction="none").mean(1)
    if name == "quantile":
        return functional.l1_loss(nodes, targets, reduction="none").mean(1) / 2
    if nodes.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(nodes, targets, reduction="none")[:, 0]
    return functional.cross_entropy(nodes, targets, reduction="none")


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("kind", LOSSES, ids=lambda kind: kind.name)
def test_a_loss_has_torchs_value_gradient_and_hessian(kind, width):
    loss, random = kind(), np.random.default_rng(0)
    nodes, weights = 3 * random.standard_normal((5, width)), random.random(5)
    targets = np.eye(max(width, 2))[random.integers(max(width, 2), size=5), :width]
    targets = targets + (kind.target_sign == "positive")
    rows = RowOutputs(nodes, targets, weights, np.ones(width))

    def total(own):
        return torch.tensor(weights) @ in_torch(kind.name, own, torch.tensor(targets))

    at = torch.tensor(nodes)
    assert loss.value(rows) == pytest.approx(total(at).item())
    slack = 0.02 if kind.name == "quantile" else 0  # its kink is rounded off
    np.testing.assert_allclose(2 * loss.half_gradient(rows), torch.func.grad(total)(at), atol=slack)
    curvature = sum(root[:, :, None] * root[:, None] for root in loss.curvature_roots(rows))
    hessian = np.einsum("rirj->rij", torch.autograd.functional.hessian(total, at))
    if kind.name not in ("gamma", "huber", "quantile"):  # these steer by a safer curvature
        np.testing.assert_allclose(2 * curvature, hessian, atol=1e-12)

    symbols = [variable() for _ in range(width)]
    bindings = dict(zip(symbols, nodes.T, strict=True))
    linked = evaluate(loss.link(symbols), bindings, numpy_operations())
    np.testing.assert_allclose(np.transpose(linked), loss.predictions(nodes))


USES_POISSON = """
import ctypes, subprocess, numpy as np, sympy, qkanc
from qkanc.cli.main import main
from sklearn.linear_model import PoissonRegressor

random = np.random.default_rng(0)
x = random.random((600, 2))
rows = {"a": x[:, 0], "b": x[:, 1], "n": random.poisson(np.exp(1 + x @ [2, -1]))}
source = '''
model { outputs n; layer * -> 1 { curve = bezier(1); encoding = binary(16) } }
minimize counts(train)'''
problem = qkanc.compile(source=source, train=rows)
problem.solve("neal(jobs = 2)").save("counts.qkm")
model = qkanc.load("counts.qkm")
found = model.predict(x)
wanted = PoissonRegressor(alpha=0, tol=1e-10).fit(x, rows["n"]).predict(x)
np.testing.assert_allclose(found, wanted, rtol=2e-3)
assert np.isclose(model.score(rows)["counts"], model.objective.value)
assert np.isclose(model.score(rows)["mse"], np.mean((found - rows["n"]) ** 2))

exec(model.export("python"), python := {})
np.testing.assert_allclose([python["predict"](row) for row in x], found)
module = model.to_torch()
np.testing.assert_allclose(module.predict(module.encode(rows)), found)
np.testing.assert_allclose(sympy.lambdify(["a", "b"], model.formula())(*x.T), found)
assert "e^" in model.export("latex")
open("counts.c", "w").write(model.export("c"))
subprocess.run("cc -shared -fPIC counts.c -o counts.so -lm".split(), check=True)
out = (ctypes.c_double * 1)()
ctypes.CDLL("./counts.so").model_predict((ctypes.c_double * 2)(*x[0]), out)
assert np.isclose(out[0], found[0])

np.savetxt("rows.csv", np.c_[x, rows["n"]], delimiter=",", header="a,b,n", comments="")
assert main("predict counts.qkm rows.csv -o out.csv".split()) == 0
np.testing.assert_allclose(np.loadtxt("out.csv", skiprows=1), found)
assert main("explain counts.qkm rows.csv -o page.html".split()) == 0

deep = "model { outputs n; layer * -> 3; layer 3 -> 1 }; minimize counts(train) + auto * roughness"
np.testing.assert_allclose(qkanc.compile(source=deep, train=rows).solve().predict(x), wanted, 0.25)
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_new_loss_takes_one_file_and_one_line(tmp_path):
    shutil.copytree(ROOT / "qkanc", tmp_path / "qkanc")
    for folder in ("grammar", "stdlib"):
        shutil.copytree(ROOT / folder, tmp_path / "qkanc" / folder)
    page, losses = (ROOT / "docs/contributing.md").read_text(), tmp_path / "qkanc/losses"
    (losses / "counts.py").write_text(re.findall(r"(?s)```python counts.py\n(.*?)```", page)[0])
    listed = (losses / "__init__.py").read_text()
    (losses / "__init__.py").write_text(
        listed.replace("_LISTED = (", '_LISTED = ("counts.Counts",')
    )
    done = subprocess.run(
        [sys.executable, "-c", USES_POISSON],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
