import re

import pytest

from qkanc.cli.main import main
from qkanc.language.formatter import format_text
from qkanc.language.parser import parse
from tests.language.programs import program
from tests.language.support import ROOT, without_places

UNTIDY = """

# About the model.
param  n=-2^ 2;param m = n*( 1+ -n ) # first
def f(x,seed=auto)=sample(x)  # second
{


  y~normal( 0,1 );z=y
  # last
}
model{inputs *,hr in[0,24] :periodic,
  # between

"fly ash"
outputs y



layer *->2{curve=bezier(3);;edge hr,x->*{shape=increasing};}
layer 2->1{
}
layer 1->1{curve=bspline(intervals=5,degree=4,base=silu);encoding=binary(5,range=[-1000,1000])}
}
param levels=[
1,2,
3
]
"""
TIDY = """\
# About the model.
param n = -2^2
param m = n * (1 + -n)               # first
def f(x, seed = auto) = sample(x) {  # second
    y ~ normal(0, 1)
    z = y
    # last
}
model {
    inputs *, hr in [0, 24]: periodic,
        # between
        "fly ash"
    outputs y

    layer * -> 2 { curve = bezier(3); edge hr, x -> * { shape = increasing } }
    layer 2 -> 1 {}
    layer 1 -> 1 {
        curve = bspline(intervals = 5, degree = 4, base = silu)
        encoding = binary(5, range = [-1000, 1000])
    }
}
param levels = [
    1, 2,
    3
]
"""


def test_the_layout():
    assert format_text(UNTIDY) == TIDY
    assert format_text("") == ""


def test_meaning_and_comments_stay_and_a_second_pass_changes_nothing():
    for seed in range(250):
        text = program(seed)
        formatted = format_text(text)
        before, after = (without_places(parse(each, "").statements) for each in (text, formatted))
        assert before == after, text
        assert re.findall(r"# note.*", formatted) == re.findall(r"# note.*", text), text
        assert format_text(formatted) == formatted, text


@pytest.mark.parametrize("folder", ["examples", "stdlib"])
def test_our_own_files_are_formatted(folder):
    assert main(["fmt", "--check", str(ROOT / folder)]) == 0


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["fmt"]) == 2
    good, bad = tmp_path / "a.qkan", tmp_path / "b.qkan"
    good.write_text(UNTIDY)
    bad.write_text("model { layer 2 → 1 }")
    assert main(["fmt"]) == 2
    assert "b.qkan:1:17" in capsys.readouterr().err
    assert main(["fmt", "--check", "a.qkan"]) == 1
    assert (good.read_text(), bad.read_text()) == (UNTIDY, "model { layer 2 → 1 }")
    assert main(["fmt", "a.qkan"]) == 0
    assert good.read_text() == TIDY
    assert main(["fmt", "--check", "a.qkan"]) == 0
