"""Adding 100,000 rows and solving, beside the NumPy yardstick for a million. One thread, warm."""

import tempfile
import warnings
from pathlib import Path

import qkanc
from benchmarks.common import PAPER_DEGREES, best_time, paper_task, print_table, yardstick

BATCH = 100_000


def update_time(model, rows):
    return best_time(lambda: model.update(rows, threads=1), 25)


def paper_row(name):
    path, sets = paper_task(name, 1_000_000)
    model = qkanc.compile(path, **sets).solve()
    rows = paper_task(name, BATCH, seed=1)[1]["train"]
    numpy, ours = yardstick(PAPER_DEGREES[name]), update_time(model, rows)
    return name, numpy * 1e3, ours * 1e3, numpy / ours


def history_rows():
    """A model of 10,000 rows, and the same after a thousand batches of 100,000."""
    path, sets = paper_task("sph", 10_000)
    model = qkanc.compile(path, **sets).solve()
    rows, first = paper_task("sph", BATCH, seed=1)[1]["train"], model
    for batches in range(1001):
        if batches in (0, 10, 1000):
            with tempfile.TemporaryDirectory() as folder:
                model.save(file := Path(folder) / "model.qkm")
                size = file.stat().st_size
            turns = [(update_time(model, rows), update_time(first, rows)) for _ in range(5)]
            seconds, at_first = map(min, zip(*turns, strict=True))
            held = model.fitted.statistics["train"].tally.rows
            yield f"{held:,}", batches + 1, seconds * 1e3, seconds / at_first, size
        model = model.update(f"sph({BATCH}, seed = {batches + 10})")


def main():
    warnings.simplefilter("ignore", qkanc.RowsWarning)
    header = ["task", "NumPy, ms", "add and solve, ms", "times faster"]
    print_table(header, map(paper_row, PAPER_DEGREES))
    header = ["rows held", "batches", "add and solve, ms", "share of the first", "file, bytes"]
    print_table(header, history_rows())


if __name__ == "__main__":
    main()
