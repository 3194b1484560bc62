"""No command destroys its input, a file of another kind, or a model that cannot be made again."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import qkanc
from qkanc.fitting import annealing
from qkanc.sklearn import KANRegressor
from tests.support.interrupts import interrupt
from tests.support.tables import smooth_rows, write_csv

DEEP = "model { outputs y1; layer * -> 3; layer 3 -> 1 }"


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def updated(command):
    """model.qkm holds the rows of more.csv, which is gone, and plain.qkm holds no update."""
    rows = smooth_rows()
    write_csv(Path("more.csv"), {name: column[:50] * 0.99 for name, column in rows.items()})
    write_csv(Path("other.csv"), {name: column[:50] * 0.98 for name, column in rows.items()})
    command("run", "-o", "plain.qkm")
    command("update", "plain.qkm", "--add", "more.csv", "-o", "model.qkm")
    Path("more.csv").unlink()


@pytest.mark.parametrize(
    "words",
    [
        "run",
        "update plain.qkm --add other.csv -o model.qkm",
        "export plain.qkm --to qkm -o model.qkm",
    ],
)
def test_a_model_that_holds_updates_gives_way_only_to_force(command, updated, words):
    before = files()
    assert "holds updates" in command(*words.split(), status=2)
    assert files() == before
    command(*words.split(), "--force")
    assert files() != before


def test_save_keeps_updates_that_the_model_has_not_had(updated):
    plain, held, before = qkanc.load("plain.qkm"), qkanc.load("model.qkm"), files()
    for stranger in plain, plain.update("other.csv"), held.for_prediction():
        with pytest.raises(qkanc.InputError, match="holds updates"):
            stranger.save("model.qkm")
    assert files() == before
    newer = held.update("other.csv")
    for heir in newer, newer, newer.update(remove="other.csv"), held.update("other.csv", decay=0):
        heir.save("model.qkm")
    plain.save("model.qkm", force=True)
    assert contents("model.qkm") == contents("plain.qkm")


def test_a_model_can_be_replaced_by_what_carries_it_on(command, updated):
    command("update", "model.qkm", "--add", "other.csv", "-o", "model.qkm")
    command("run", "-o", "plain.qkm")
    rows = [
        qkanc.load(f"{n}.qkm").fitted.statistics["train"].tally.rows for n in ("model", "plain")
    ]
    assert rows[0] == rows[1] + 100


@pytest.mark.parametrize(
    "words",
    [
        ["predict", "model.qkm", 'table("other.csv")', "-o", "other.csv"],
        ["predict", "model.qkm", "oth*.csv", "-o", "other.csv", "--force"],
        ["predict", "model.qkm", "other.csv", "-o", "rows.csv"],
        ["predict", "model.qkm", "other.csv", "-o", "plain.qkm", "--force"],
        ["run", "-o", "book.xlsx", "--force"],
        ["run", "-o", "rows.csv", "--force"],
        ["run", "-o", "model.qkan", "--force"],
        ["update", "model.qkm", "--add", "other.csv", "-o", "other.csv", "--force"],
        ["explain", "model.qkm", "-o", "book.xlsx"],
        ["export", "model.qkm", "--to", "c", "-o", "book.xlsx", "--force"],
        ["init", "rows.csv", "--target", "y1", "-o", "book.xlsx", "--force"],
    ],
    ids=" ".join,
)
def test_no_input_and_no_other_kind_of_file_is_replaced(command, updated, words):
    Path("book.xlsx").write_bytes(b"PK the year's accounts")
    before = files()
    assert "name another file" in command(*words, status=2)
    assert files() == before


@pytest.mark.parametrize(
    ("words", "name", "text"),
    [
        ("predict model.qkm other.csv", "lab.csv", "Tensile tests\nx;y\n1;2\n"),
        ("predict model.qkm other.csv", "notes.txt", "Shopping\nmilk\n"),
        ("export model.qkm", "main.c", "int main(void) {}\n"),
        ("export model.qkm --to python", "train.py", "import qkanc\n"),
        ("explain model.qkm", "index.html", "<title>Home</title>\n"),
    ],
)
def test_a_file_of_the_user_s_own_gives_way_only_to_force(command, updated, words, name, text):
    Path(name).write_text(text)
    assert "--force" in command(*words.split(), "-o", name, status=2)
    assert Path(name).read_text() == text
    command(*words.split(), "-o", name, "--force")
    command(*words.split(), "-o", name)


def test_saving_from_python_replaces_no_table(updated):
    before = files()
    with pytest.raises(qkanc.InputError, match="not a model"):
        qkanc.load("model.qkm").save("rows.csv")
    assert files() == before


def test_predictions_replace_predictions(command, updated):
    for table in "rows.csv", "other.csv":
        command("predict", "model.qkm", table, "-o", "out.csv")
    assert len(Path("out.csv").read_text().splitlines()) == 51


def test_ctrl_c_in_a_rerun_keeps_both_models(command, monkeypatch):
    Path("model.qkan").write_text(DEEP)
    command("run", "--train", "rows.csv")
    finished = Path("model.qkm").read_bytes()
    interrupt(monkeypatch, (annealing, "anneal"), 0)
    assert "model.interrupted.qkm" in command("run", "--train", "rows.csv", status=130)
    assert Path("model.qkm").read_bytes() == finished
    assert qkanc.load("model.interrupted.qkm").score("rows.csv")["r2"] > 0.8


def test_ctrl_c_is_raised_in_python_with_the_best_model(monkeypatch):
    x = np.random.default_rng(0).random((200, 2))
    y = np.sin(3 * x[:, 0]) * x[:, 1]
    interrupt(monkeypatch, (annealing, "anneal"), 0)
    with pytest.raises(KeyboardInterrupt) as raised:
        cross_val_score(KANRegressor(hidden_layer_sizes=(2,)), x, y)
    assert np.corrcoef(raised.value.model.predict(x), y)[0, 1] > 0.9


@pytest.mark.parametrize("row", [{"x": 9.0, "kind": "a"}, {"x": 0.5, "kind": "new"}])
def test_python_warns_as_the_command_does(command, row):
    x = np.linspace(0, 1, 60)
    rows = {"x": x, "kind": np.resize(["a", "b"], 60), "y": x}
    model = qkanc.compile(source="model { outputs y; layer * -> * }", train=rows).solve()
    model.save("m.qkm")
    columns = {name: [cell] for name, cell in row.items()}
    command("predict", "m.qkm", write_csv(Path("row.csv"), columns))
    for data in row, columns:
        with pytest.warns(qkanc.RowsWarning) as caught:
            model.predict(data)
        assert str(caught[0].message) in command.err


def test_a_model_holds_no_absolute_path_or_comment(command, tmp_path):
    Path("lib.qkan").write_text("def two = 2  # a private remark\n")
    Path("model.qkan").write_text(
        f'import "{tmp_path / "lib.qkan"}"\nparam bits = 3\n'
        f'data {{ train = table("{tmp_path / "rows.csv"}") }}  # a private remark\n'
        "model { outputs y1; layer * -> 1 { curve = bezier(two); encoding = binary(bits) } }\n"
    )
    command("run", tmp_path / "model.qkan", "--test", tmp_path / "rows.csv", "-o", "m.qkm")
    command("update", tmp_path / "m.qkm", "--set", "bits=4")
    saved = b"".join(contents("m.qkm").values())
    assert str(tmp_path.parent).encode() not in saved
    assert b"private" not in saved


def test_a_model_that_only_predicts(command, updated):
    command("export", "model.qkm", "--to", "qkm", "-o", "small.qkm")
    assert command("predict", "small.qkm", "other.csv") == command(
        "predict", "model.qkm", "other.csv"
    )
    assert not any(name.startswith(("statistics", "batches")) for name in contents("small.qkm"))
    assert b"rows.csv" not in contents("small.qkm")["model.json"]
    assert "cannot be retrained" in command("update", "small.qkm", "--add", "other.csv", status=2)
    command("explain", "small.qkm")


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 1), (-1, 8), (-2, 7), (3, 3)])
def test_n_jobs_has_scikit_learn_s_meaning(monkeypatch, n_jobs, threads):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    assert KANRegressor(n_jobs=n_jobs)._threads == threads
