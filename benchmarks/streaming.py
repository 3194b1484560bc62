"""Compiling 100 million rows of Parquet, beside reading them and nothing else. One thread."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import qkanc
from benchmarks.common import EXAMPLES, best_time, paper_task, print_table
from qkanc.data import open_source

FILE_ROWS, GROUP_ROWS = 10_000_000, 1_000_000
SPLINES = "model { outputs z; layer * -> 1 { curve = bspline(intervals = 8) } }"
MODELS = {
    "sph": {"path": EXAMPLES / "sph.qkan"},
    "reg3b": {"path": EXAMPLES / "reg3b.qkan"},
    "B-splines, domains from the rows": {"source": SPLINES},
}


def write(folder, rows, compression):
    schema = pa.schema(dict.fromkeys("xyz", pa.float64()))
    for start in range(0, rows, FILE_ROWS):
        path = folder / f"part-{start // FILE_ROWS}.parquet"
        with pq.ParquetWriter(path, schema, compression=compression) as writer:
            for seed in range(start, min(start + FILE_ROWS, rows), GROUP_ROWS):
                writer.write_table(pa.table(paper_task("sph", GROUP_ROWS, seed)[1]["train"]))


def read(folder):
    """The batches that the compiler is given: float64 columns, of rows that have a target."""
    for _ in open_source(folder).select(dict.fromkeys("xyz", "number"), ["z"]).batches():
        pass


def decode(folder):
    """Arrow's own batches, unchecked."""
    for path in sorted(folder.glob("*.parquet")):
        for _ in pq.ParquetFile(path, pre_buffer=False).iter_batches(2**17, use_threads=False):
            pass


def build(name, folder):
    return qkanc.compile(train=folder, threads=1, **MODELS[name]).bqm


def peak_megabytes(name, folder):
    build(name, folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def rows_of(folder):
    rows = sum(pq.read_metadata(path).num_rows for path in folder.glob("*.parquet"))
    for name, turns in zip(MODELS, (5, 5, 1), strict=True):
        with multiprocessing.get_context("forkserver").Pool(1) as fresh:
            peak = fresh.apply(peak_megabytes, (name, folder))
        works = partial(decode, folder), partial(read, folder), partial(build, name, folder)
        times = [[best_time(work, 0) for work in works] for _ in range(turns)]
        arrow, reader, ours = map(min, zip(*times, strict=True))
        yield name, ours, rows / ours / 1e6, reader / ours, arrow / ours, peak


def cluster_rows(folder):
    """The scheduler runs in this process, so its time is counted with the client's."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:

        def work():
            return qkanc.compile(train=folder, cluster=client, **MODELS["sph"]).bqm

        def workers_clock():
            return sum(client.run(time.process_time).values())

        yield "sph", best_time(work, 2, workers_clock), best_time(work, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="they take 25 bytes each")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    parser.add_argument("--compression", choices=("snappy", "zstd"), default="snappy")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not any(folder.glob("*.parquet")):
            write(folder, arguments.rows, arguments.compression)
        header = ["model", "to BQM, s", "million rows a second", "share of the reader's speed"]
        print_table([*header, "of bare Arrow's", "peak MB"], rows_of(folder))
        print_table(["on Dask", "two workers, s", "scheduler and client, s"], cluster_rows(folder))


if __name__ == "__main__":
    main()
