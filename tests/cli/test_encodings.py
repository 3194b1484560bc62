"""Output stays readable in a narrow encoding, such as Windows gives a pipe or a file."""

import ast
import codecs
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from qkanc.report.terminal import show, table
from qkanc.report.text import STAND_IN_HANDLER, STAND_INS, stand_ins

ROOT = Path(__file__).parents[2]
ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")
narrow = pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])

codecs.register_error(STAND_IN_HANDLER, stand_ins)


def printed(encoding, *words, status=0):
    """All that the command writes to a pipe. It fails if it opens a file in no named encoding."""
    strict = "-X", "warn_default_encoding"
    done = subprocess.run(
        [sys.executable, *strict, "-m", "qkanc", *map(str, words)],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        check=False,
    )
    text = (done.stdout + done.stderr).decode(encoding).replace("\r\n", "\n")
    assert done.returncode == status, text
    assert not re.search(r"qkanc[/\\]\S+\.py:\d+: EncodingWarning", text.replace(sys.prefix, ""))
    return text


@pytest.mark.parametrize("encoding", ["cp437", "ascii"])
def test_a_first_model_has_no_escapes(command, encoding):
    rows = ROOT / "examples/pendulum.csv"
    shown = [
        printed(encoding, "--help"),
        printed(encoding, "init", rows, "--target", "period", "-o", "first.qkan"),
        printed(encoding, "run", "first.qkan"),
        printed(encoding, "explain", "first.qkm", rows),
    ]
    assert not ESCAPE.search("".join(shown))
    assert ("███" if encoding == "cp437" else "###") in shown[-1]


@pytest.mark.parametrize("encoding", ["cp437", "ascii"])
def test_a_circuit_is_drawn_with_its_gates_in_line(command, encoding):
    shown = printed(encoding, "run", ROOT / "examples/bell.qkan", "-o", "bell.qasm")
    assert not ESCAPE.search(shown)
    lines = shown.splitlines()
    top = next(number for number, line in enumerate(lines) if line.startswith("q0 "))
    assert re.fullmatch("q0 [-─]+H[-─]+@[-─]+", lines[top])
    column = lines[top].index("@")
    assert "".join(line[column] for line in lines[top : top + 3]) in ("@|X", "@│X")


@narrow
def test_an_error_tells_a_typed_sign_from_its_stand_in_and_marks_it(command, encoding):
    source = 'model { outputs "温度…"; layer * → 1 }'
    Path("model.qkan").write_text(source, encoding="utf-8")
    message, line, carets, hint = printed(encoding, "check", status=2).splitlines()[:4]
    assert "`\\u2192` is not part of the language" in message and "type `->`" in hint
    assert "\\u6e29\\u5ea6" in line
    assert line[carets.index("^") : len(carets)] == "\\u2192"


@narrow
def test_the_columns_of_a_table_stay_aligned(encoding, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, STAND_IN_HANDLER)
    monkeypatch.setattr(sys, "stdout", stream)
    names = ["a → b", "1 ± 2 …", "温度", "größe", "plain"]
    show(table("R²", ["R² × µs", "end"], [(name, "end") for name in names]))
    lines = stream.buffer.getvalue().decode(encoding).splitlines()
    columns = [line.index("end") for line in lines if "end" in line]
    assert len(columns) == 6 and len(set(columns)) == 1


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("ascii", b"R^2 +/- 1... |0> Bezier caf\\xe9 \\u6e29\\udcff"),
        ("cp1252", b"R\xb2 \xb1 1\x85 |0> B\xe9zier caf\xe9 \\u6e29\\udcff"),
        ("utf-8", "R² ± 1… |0⟩ Bézier café 温\\udcff".encode()),
    ],
)
def test_only_what_the_encoding_lacks_is_replaced(encoding, expected):
    assert "R² ± 1… |0⟩ Bézier café 温\udcff".encode(encoding, STAND_IN_HANDLER) == expected


def test_every_sign_in_our_messages_has_a_stand_in():
    # These hold the signs that they look for in a user's files.
    readers = ("data/cells", "data/numerals", "data/writing", "language/modules", "language/tokens")
    for path in (ROOT / "qkanc").rglob("*.py"):
        if path.with_suffix("").as_posix().endswith(readers):
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        is_help = path.parent.name == "commands"  # their docstrings are printed
        for node in nodes:
            if isinstance(node, ast.Constant) and (is_help or node not in docstrings):
                text = str(node.value).replace("Bézier", "")
                assert {sign for sign in text if not sign.isascii()} <= set(STAND_INS), path
