import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

from qkanc.cli.main import main
from tests.exports.models import case
from tests.support.tables import smooth_rows, write_csv

SOURCE = "model { outputs y1; layer * -> 1 { curve = bezier(2); encoding = binary(4) } }"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case("two classes").save("m.qkm")
    (tmp_path / "model.qkan").write_text(SOURCE)
    write_csv(tmp_path / "rows.csv", smooth_rows())
    return tmp_path


def test_export_names_the_c_after_its_file(folder, capsys):
    assert main(["export", "m.qkm", "-o", "pump-2.c", "--precision", "float", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"to": "c", "output": "pump-2.c"}
    assert "void pump_2_predict(const float *in, float *out)" in (folder / "pump-2.c").read_text()
    assert main(["export", "m.qkm", "--to", "c", "--name", "kan"]) == 0
    assert "void kan_predict(const double *in, double *out)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("m.qkm -o out.py", "--to"),
        ("m.qkm --to torch --precision float -o out.py", "--precision is for"),
        ("m.qkm --to c --name 3d -o out.py", "C function"),
        ("m.qkm --to c -o m.qkm", "also an input"),
        ("m.qkm --to python -o model.qkan", "is not a .py file"),
        ("m.qkm --to c -o out.onnx", "writes no .onnx file"),
        ("model.qkan --to c -o out.py", "model.qkan"),
    ],
)
def test_export_refuses_before_it_writes(folder, capsys, words, message):
    before = (folder / "m.qkm").read_bytes()
    assert main(["export", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "out.py").exists()
    assert (folder / "m.qkm").read_bytes() == before


def test_compile_emits_a_module_that_trains(folder, capsys):
    torch = pytest.importorskip("torch")
    assert main(["compile", "--train", "rows.csv", "--emit", "torch", "--json"]) == 0
    module = runpy.run_path(json.loads(capsys.readouterr().out)["torch"])["KAN"]()
    rows = smooth_rows()
    x, y = module.encode(rows), torch.tensor(rows["y1"])
    optimiser = torch.optim.LBFGS(module.parameters(), max_iter=50, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        value = ((module(x)[:, 0] - y) ** 2).mean()
        value.backward()
        return value

    optimiser.step(loss)
    features = np.column_stack([rows[name] ** k for name in ("x1", "x2") for k in range(3)])
    best = features @ np.linalg.lstsq(features, rows["y1"])[0]
    assert loss().item() == pytest.approx(np.mean((best - rows["y1"]) ** 2), rel=1e-4)


def test_all_but_the_live_module_works_without_torch_or_matplotlib(folder):
    script = """
import sys
sys.modules["torch"] = sys.modules["matplotlib"] = None
import qkanc
from qkanc.cli.main import main

commands = ["run --train rows.csv -o new.qkm", "compile --train rows.csv --emit torch"]
commands += [f"export new.qkm --to {kind} -o {kind}.out" for kind in "c torch python latex".split()]
commands += ["explain new.qkm rows.csv -o page.html", "predict new.qkm rows.csv -o out.csv"]
assert [main(each.split()) for each in commands] == [0] * len(commands)
model = qkanc.load("new.qkm")
model.formula(), model.plot()
try:
    model.to_torch()
except qkanc.QkancError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert 'pip install ".[torch]"' in printed
    plain = "exec(open('python.out').read()); print(predict([0.5, 1]))"
    assert float(subprocess.check_output([sys.executable, "-IS", "-c", plain])) > 0
