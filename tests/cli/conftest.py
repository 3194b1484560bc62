import pytest

from tests.support.command import Command
from tests.support.tables import smooth_rows, write_csv


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """The command, in a folder that holds model.qkan and rows.csv."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "rows.csv", smooth_rows())
    (tmp_path / "model.qkan").write_text(
        'param bits = 3\ndata { train = table("rows.csv") }\n'
        "model { outputs y1; layer * -> 1 { curve = bezier(3); encoding = binary(bits) } }\n"
    )
    return Command(capfd)
