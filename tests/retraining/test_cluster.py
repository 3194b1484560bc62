"""A real Dask cluster of two worker processes, and rows that are streamed in its place."""

import json
import os
import signal
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qkanc
from qkanc.base import progress
from qkanc.cli.main import main
from qkanc.data import files
from qkanc.objective.blocks import blocks_of
from qkanc.statistics.cluster import Cluster
from qkanc.training import reading
from tests.retraining.support import assert_as_fresh, batch, joined, picked, source, trained
from tests.support.tables import write_csv

distributed = pytest.importorskip("distributed")

ADDITIVE = """
    data { weight = w; test = holdout(0.1) }
    model { inputs a, b, kind; outputs y; layer * -> 1 { encoding = binary(2) } }
"""
LOGISTIC = """
    data { weight = w; validation = holdout(0.1) }
    model { inputs a, kind; outputs label; layer * -> * { curve = bezier(2) } }
    minimize logloss(train) + 0.5 * logloss(validation) + 1e-4 * ridge
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_port=0, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def write_parts(folder, count, rows):
    for seed in range(count):
        pq.write_table(pa.table(batch(seed, rows)), folder / f"{seed}.parquet")
    return str(folder)


@pytest.fixture(autouse=True)
def every_file_streams(monkeypatch):
    monkeypatch.setattr(files, "RESIDENT_BYTES", 0)


def test_the_command_gives_the_same_file(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.qkan").write_text(ADDITIVE)
    for seed in range(4):
        write_csv(tmp_path / f"part-{seed}.csv", batch(seed, 1500))
    for name, more in ("here", []), ("there", ["--cluster", client.scheduler.address]):
        assert main(["run", "--train", "part-[012].csv", "-o", name, "--json", *more]) == 0
        assert json.loads(capsys.readouterr().out)["metrics"]["test"]["r2"] > 0.7
        assert main(["update", name, "--add", "part-3.csv", *more]) == 0
        capsys.readouterr()
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_batch_added_there_is_removed_exactly_here(client):
    huge = batch(1, 600_000, scale=1e6)
    model = trained(source(), batch(0)).update(huge, cluster=client).update(remove=huge)
    assert_as_fresh(model, source(), batch(0), 1e-14)


@pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")
def test_a_batch_with_a_new_level_is_known_here_and_there(client, tmp_path):
    text, rows = source(inputs="a in [0, 1], kind"), batch(1) | {"kind": ["amber", "red"] * 100}
    write_csv(path := tmp_path / "rows.csv", rows)
    model = trained(text, batch(0)).update(batch(2)).update(path, cluster=client)
    model = model.update(remove=picked(batch(0), [0])).update(remove=rows)
    assert len(model.fitted.statistics["train"].batches) == 2
    left = model.update(remove=batch(0), cluster=client)
    assert left.fitted.statistics["train"].tally.rows == 200


def test_a_bad_cell_is_located(client, tmp_path):
    write_csv(tmp_path / "1.csv", batch(1))
    write_csv(tmp_path / "2.csv", batch(2, 3) | {"a": [0.5, "half", 0.5]})
    with pytest.raises(qkanc.InputError, match=r"2\.csv:3.*half"):
        qkanc.compile(source=source(), train=tmp_path / "*.csv", cluster=client)


@pytest.mark.parametrize("where", ["cluster", "stream"])
def test_passes_over_rows_that_are_elsewhere(where, request, tmp_path, monkeypatch):
    folder = write_parts(tmp_path, 3, 12_000)
    here = qkanc.compile(source=LOGISTIC, train=joined(*(batch(n, 12_000) for n in range(3))))
    monkeypatch.setattr(reading, "MOST_CELLS_CACHED", 0)
    cluster = request.getfixturevalue("client") if where == "cluster" else None
    there = qkanc.compile(source=LOGISTIC, train=folder, cluster=cluster)
    wiring = here.task.network.wiring
    points, (block,) = np.random.default_rng(0).normal(size=wiring.size), blocks_of(wiring)
    wanted, found = (each.driver.loss.quadratic_model(points, block) for each in (here, there))
    assert found.value == pytest.approx(wanted.value, rel=1e-12)
    assert found.gradient == pytest.approx(wanted.gradient, abs=1e-12)
    assert found.hessian == pytest.approx(wanted.hessian, abs=0.03 * wanted.hessian.max())
    model = there.solve()
    assert model.objective.value == pytest.approx(here.solve().objective.value, rel=1e-3)
    scored = there.metrics(model)
    right = sum(each["accuracy"] * each["rows"] for each in scored.values())
    assert right / 36_000 == pytest.approx(model.score(folder)["accuracy"], abs=1e-3)


def test_a_worker_may_die_part_way(client, tmp_path):
    folder, done = write_parts(tmp_path, 100, 300), []
    victim = next(iter(client.run(os.getpid).values()))

    @contextmanager
    def display(description, total):
        def advance(amount):
            done.append(amount)
            if len(done) == 105:  # the survey's hundred parts come first
                os.kill(victim, signal.SIGKILL)

        yield advance if "cluster" in description else lambda amount: None

    with progress.shown_on(display):
        there = qkanc.compile(source=ADDITIVE, train=folder, cluster=client)
    assert len(done) == 300  # the survey, and the statistics of two sets
    assert victim not in client.run(os.getpid).values()
    assert there.bqm == qkanc.compile(source=ADDITIVE, train=folder).bqm


def test_a_result_may_take_many_polls_to_arrive(client, monkeypatch):
    monkeypatch.setattr("qkanc.statistics.cluster._POLL_SECONDS", 1e-4)
    sizes = [100_000 * count for count in range(40)]
    assert [len(each) for each in Cluster(client).map(bytes, sizes)] == sizes


def test_a_worker_s_own_timeout_is_a_failure(client):
    def work(part):
        raise TimeoutError("the disk is away")

    with pytest.raises(qkanc.QkancError, match="TimeoutError: the disk is away"):
        list(Cluster(client).map(work, [0]))


@pytest.mark.parametrize("threads", [2, 5])
def test_files_read_on_several_threads_give_the_same_sums(threads, tmp_path):
    folder = write_parts(tmp_path, 9, 500)
    one, many = (qkanc.compile(source=ADDITIVE, train=folder, threads=n) for n in (1, threads))
    assert many.bqm == one.bqm
    assert many.driver.statistics["train"].tally == one.driver.statistics["train"].tally


def test_members_on_a_cluster_give_the_same_model(client):
    rows = batch(0, 2000)
    rows["y"] = rows["y"] + 3 * rows["a"] * rows["b"]
    text = "model { inputs a, b, kind; outputs y; layer * -> 64; layer 64 -> 1 }"
    here, there = (
        qkanc.compile(source=text, train=rows, cluster=c).solve() for c in (None, client)
    )
    np.testing.assert_array_equal(there.fitted.coordinates, here.fitted.coordinates)
