import pytest

from qkanc.data import files, parquet
from qkanc.data.text import delimited


@pytest.fixture
def streaming(monkeypatch):
    """Makes small files take the way of huge ones."""
    monkeypatch.setattr(files, "RESIDENT_BYTES", -1)
    monkeypatch.setattr(delimited, "HEAD", 100)
    monkeypatch.setattr(delimited, "BLOCK", 150)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 100)


@pytest.fixture(params=["resident", "streaming"])
def either_way(request):
    if request.param == "streaming":
        request.getfixturevalue("streaming")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save
