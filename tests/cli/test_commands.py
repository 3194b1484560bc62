import json
import os
from pathlib import Path

import dimod
import llvmlite.binding as llvm
import numpy as np
import pytest
from dimod.serialization import coo

import qkanc
from tests.support.command import in_new_process
from tests.support.tables import smooth_rows, write_csv

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("solver", ["lattice", "neal(reads = 5)", "tabu(jobs = 5)", "exact"])
def test_run_reports_what_the_saved_model_does(command, solver):
    report = command.json("run", "--solver", solver, "--test", "rows.csv", "--set", "bits=4")
    rows = smooth_rows()
    error = np.mean((qkanc.load(report["model"]).predict(rows) - rows["y1"]) ** 2)
    assert report["metrics"]["test"]["mse"] == pytest.approx(error)
    assert report["metrics"]["train"]["accuracy"] is None
    assert report["objective"]["lower_bound"] <= error <= report["objective"]["value"] < 0.1
    assert report["stages"][-1]["objective"] == pytest.approx(report["objective"]["value"])
    assert command.json("score", "model.qkm", "rows.csv")["mse"] == pytest.approx(error)


@pytest.mark.parametrize("solver", ["lattice", "neal(reads = 2, sweeps = 100, jobs = 30)"])
def test_concrete_trains_and_predicts_in_a_new_process(command, real_tables, solver):
    Path("model.qkan").write_text("model { outputs strength; layer * -> 1 }")
    table = real_tables / "concrete.csv"
    shown = command("run", "--train", table, "--solver", solver)
    assert "lower bound" in shown
    assert "bspline" in shown
    header, *cells = in_new_process("predict", "model.qkm", table).stdout.split()
    truth = np.loadtxt(table, delimiter=",", skiprows=1)[:, -1]
    assert header == "strength"
    assert np.sqrt(np.mean((np.array(cells, float) - truth) ** 2)) < 6.5


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("airfoil_self_noise.dat", "Pressure"),
        ("banknote_authentication.csv", "c5"),
        ("bike_sharing_hour.csv", "cnt"),
        ("energy_efficiency.txt", "c9"),
        ("mpg.csv", "mpg"),
        ("penguins.csv", "species"),
        ("power_plant.txt", "c5"),
        ("winequality-red.csv", "quality"),
        ("yacht_hydrodynamics.txt", "c7"),
    ],
)
def test_public_tables_train_unedited(command, real_tables, file, target):
    Path("model.qkan").write_text(f"model {{ outputs {target}; layer * -> * }}")
    figures = command.json("run", "--train", real_tables / file)["metrics"]["train"]
    assert figures["r2"] > 0.35
    assert len(command("predict", "model.qkm", real_tables / file).split()) == figures["rows"] + 1


def test_compile_writes_every_stage(command):
    emits = [word for kind in ("ir", "hubo", "llvm", "qubo") for word in ("--emit", kind)]
    report = command.json("compile", EXAMPLES / "reg3a.qkan", "-o", "out", *emits)
    assert report["variables"] == {"bits": 20, "auxiliary": 36, "total": 56}
    with open(report["bqm"], "rb") as file:
        bqm = dimod.BQM.from_file(file)
    assert bqm.num_interactions == report["interactions"]
    assert bqm == qkanc.compile(EXAMPLES / "reg3a.qkan").bqm

    as_text = coo.loads(Path(report["qubo"]).read_text())
    as_text.offset = bqm.offset
    assert as_text.relabel_variables(dict(enumerate(bqm.variables))) == bqm
    meanings = json.loads(Path(report["map"]).read_text())
    assert list(meanings) == list(bqm.variables)
    products = [each["product"] for each in meanings.values() if "product" in each]
    assert len(products) == 36
    assert all("adds" in meanings[bit] for product in products for bit in product)
    llvm.parse_assembly(Path(report["llvm"]).read_text()).verify()
    assert "T2(y)" in Path(report["ir"]).read_text()
    assert (
        max(len(line.split()) - 1 for line in Path(report["hubo"]).read_text().split("\n")[1:]) == 4
    )


def test_a_model_with_no_exact_bqm_gives_its_first_window(command):
    Path("deep.qkan").write_text("model { outputs y1; layer * -> 2; layer 2 -> 1 }")
    assert "first window" in command(
        "compile", "deep.qkan", "--train", "rows.csv", "--emit", "llvm"
    )
    assert "only approximately" in command.out
    assert Path("build/deep.window.bqm").is_file()


def test_direct_refuses_a_huge_model_with_its_size(command):
    Path("huge.qkan").write_text(
        "model { outputs y1; layer * -> 8 { curve = bezier(5) }; layer 8 -> 1 }"
        "\nsolve { strategy = direct }"
    )
    message = command("run", "huge.qkan", "--train", "rows.csv", status=2)
    # A hidden node has 96 bits, so 4,657 products of up to two; each meets 24 bits, or none.
    assert f"about {8 * (4657 * 25 - 1):,} variables" in message
    assert "huge.qkan:2:" in message


def test_one_seed_gives_the_same_bytes_in_any_process_on_any_threads(command):
    Path("wide.qkan").write_text(
        "data { train = sample(300_000) { a ~ normal(0, 1); b ~ uniform(0, 1); y = sin(a) * b } }\n"
        "model { outputs y; layer * -> 1 }\nsolve { seed = 2_147_483_648 }"
    )
    made = set()
    for threads in ("1", "3"):
        blas = {"OPENBLAS_NUM_THREADS": threads, "PYTHONHASHSEED": threads}
        for words in (["compile", "-o", threads], ["run", "-o", f"{threads}/wide.qkm"]):
            assert not in_new_process(*words, "wide.qkan", "--threads", threads, **blas).returncode
        made.add(tuple(Path(threads, name).read_bytes() for name in ("wide.bqm", "wide.qkm")))
    assert len(made) == 1


def test_probabilities_have_a_column_for_each_label(command):
    rows = smooth_rows()
    rows["y1"] = np.where(rows["y1"] > 1, "[red]high", "low")
    write_csv(Path("rows.csv"), rows)
    assert "[red]high" in command("run")
    header, first, *_ = command("predict", "model.qkm", "rows.csv", "--probabilities").splitlines()
    assert header.replace('"', "") == "y1,p([red]high),p(low)"
    assert sum(map(float, first.split(",")[1:])) == pytest.approx(1)


def test_a_headerless_table_may_lack_its_target(command):
    rows = smooth_rows()
    np.savetxt("train.txt", np.column_stack([rows["y1"], rows["x1"], rows["x2"]]))
    np.savetxt("new.txt", np.column_stack([rows["x1"], rows["x2"]]))
    Path("model.qkan").write_text("model { outputs c1; layer 2 -> 1 }")
    command("run", "--train", "train.txt")
    assert command("predict", "model.qkm", "new.txt") == command(
        "predict", "model.qkm", "train.txt"
    )


def save_rows(path, names, above="", header=True):
    rows = smooth_rows()
    lines = [",".join(names)] * header
    lines += [",".join(map(str, row)) for row in zip(*(rows[name] for name in names), strict=True)]
    Path(path).write_text(above + "\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("options", "train", "test"),
    [
        ("", {}, {"header": False}),
        (", skip = 2", {"above": "7,8,9\n7,8,9\n"}, {"header": False}),
        (", skip = 2", {"above": "7,8,9\n7,8,9\n"}, {}),
        (', columns = ["x1", "x2", "y1"]', {"header": False}, {"header": False}),
        (', columns = ["x1", "x2", "y1"]', {"header": False}, {"names": ["y1", "x2", "x1"]}),
    ],
)
def test_the_test_file_need_not_be_laid_out_as_the_training_file(command, options, train, test):
    save_rows("a.csv", ["x1", "x2", "y1"], **train)
    save_rows("b.csv", **{"names": ["x1", "x2", "y1"]} | test)
    Path("model.qkan").write_text(
        f'data {{ train = table("a.csv"{options}) }}\nmodel {{ outputs y1; layer * -> 1 }}'
    )
    metrics = command.json("run", "--test", "b.csv")["metrics"]
    assert metrics["test"]["rows"] == 200
    assert metrics["test"]["mse"] == pytest.approx(metrics["train"]["mse"])


def test_a_headerless_file_of_another_width_is_refused(command):
    save_rows("b.csv", ["x1", "y1"], header=False)
    assert "in this order: x1, x2, y1" in command("run", "--test", "b.csv", status=2)


def test_a_headerless_table_may_come_through_a_pipe(command):
    command("run")
    save_rows("b.csv", ["x1", "x2"], header=False)
    reader, writer = os.pipe()
    os.write(writer, Path("b.csv").read_bytes())
    os.close(writer)
    assert command("predict", "model.qkm", f"/dev/fd/{reader}") == command(
        "predict", "model.qkm", "rows.csv"
    )
    os.close(reader)
