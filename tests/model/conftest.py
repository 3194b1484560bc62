import numpy as np
import pytest

import qkanc
from tests.support.command import Command
from tests.support.tables import smooth_rows, write_csv


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capfd)


@pytest.fixture(scope="session")
def loans():
    rows = smooth_rows(300, noise=0.4)
    rows["status"] = np.where(rows.pop("y1") > 1.3, "bad", "good")
    return rows


@pytest.fixture(scope="session", params=["logloss", "mse"])
def lender(request, loans):
    source = f"""param cut = 0.3
        model {{ outputs status: class; positive = "bad"; threshold = cut; layer * -> 1 }}
        minimize {request.param}(train) + auto * roughness"""
    return qkanc.compile(source=source, train=loans).solve()


@pytest.fixture
def loans_file(loans, tmp_path):
    return write_csv(tmp_path / "loans.csv", loans)
