"""Compiling 100 million rows of Parquet, beside reading them and nothing else. One thread."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import qkanc
from benchmarks.common import EXAMPLES, best_time, paper_task, print_table

FILE_ROWS, GROUP_ROWS = 10_000_000, 1_000_000
SPLINES = "model { outputs z; layer * -> 1 { curve = bspline(intervals = 8) } }"
MODELS = {
    "sph": {"path": EXAMPLES / "sph.qkan"},
    "reg3b": {"path": EXAMPLES / "reg3b.qkan"},
    "B-splines, domains from the rows": {"source": SPLINES},
}


def write(folder, rows):
    schema = pa.schema(dict.fromkeys("xyz", pa.float64()))
    for start in range(0, rows, FILE_ROWS):
        with pq.ParquetWriter(folder / f"part-{start // FILE_ROWS}.parquet", schema) as writer:
            for seed in range(start, min(start + FILE_ROWS, rows), GROUP_ROWS):
                writer.write_table(pa.table(paper_task("sph", GROUP_ROWS, seed)[1]["train"]))


def read(paths, size):
    for path in paths:
        for _ in pq.ParquetFile(path, pre_buffer=False).iter_batches(size, use_threads=False):
            pass


def measure(name, folder):
    """In a process of its own, so that the peak of memory is this compile's."""
    seconds = best_time(lambda: qkanc.compile(train=folder, threads=1, **MODELS[name]).bqm, 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def rows_of(folder):
    paths = sorted(folder.glob("*.parquet"))
    rows = sum(pq.read_metadata(path).num_rows for path in paths)
    for name in MODELS:
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            seconds, peak = pool.apply(measure, (name, folder))
        reader = min(best_time(lambda size=size: read(paths, size), 1) for size in (2**16, 2**17))
        yield name, f"{rows:,}", reader, seconds, reader / seconds, rows / seconds / 1e6, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="they take 25 bytes each")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not any(folder.glob("*.parquet")):
            write(folder, arguments.rows)
        header = ["model", "rows", "reader, s", "to BQM, s", "share of the reader's speed"]
        print_table([*header, "million rows a second", "peak MB"], rows_of(folder))


if __name__ == "__main__":
    main()
