"""Prediction by an [8, 8, 1] network of cubic B-splines: a million rows beside pykan, and one row.

Run as `python -m benchmarks.predict`. Both sides get one thread.
"""

import numpy as np
import torch
from kan import KAN

import qkanc
from benchmarks.common import best_time, print_table
from qkanc.base.threads import using_threads

ROWS, CALLS = 1_000_000, 2000
SOURCE = """model {
    outputs y
    layer 8 -> 8 { curve = bspline(intervals = 5); scale = minmax }
    layer 8 -> 1 { curve = bspline(intervals = 5) }
}"""


def main():
    torch.set_num_threads(1)
    x = np.random.default_rng(0).uniform(-1, 1, (ROWS, 8))
    columns = {f"x{index + 1}": x[:, index].copy() for index in range(8)}
    train = {name: column[:500] for name, column in columns.items()}
    train["y"] = np.sin(x[:500].sum(axis=1))
    model = qkanc.compile(source=SOURCE, train=train).solve()
    peer, tensor = KAN([8, 8, 1], grid=5, k=3, auto_save=False).speed(), torch.tensor(x).float()

    @torch.no_grad()
    def peer_forward():
        # In pieces that stay in the cache, which is pykan's best.
        return torch.cat([peer(piece) for piece in tensor.split(4096)])

    with using_threads(1):
        theirs = best_time(peer_forward, 2)
        ours = {"array": x, "dict of arrays": columns}
        times = {
            name: best_time(lambda own=own: model.predict(own), 5) for name, own in ours.items()
        }
    print_table(
        [f"{ROWS:,} rows", "seconds", "times faster"],
        [("pykan", theirs, 1), *((name, each, theirs / each) for name, each in times.items())],
    )
    rows = {
        "dict of floats": {name: float(column[0]) for name, column in columns.items()},
        "dict of arrays": {name: column[:1] for name, column in columns.items()},
        "1 × 8 array": x[:1],
    }

    def microseconds(row):
        return best_time(lambda: [model.predict(row) for _ in range(CALLS)]) / CALLS * 1e6

    print_table(["one row", "µs"], ((name, microseconds(row)) for name, row in rows.items()))


if __name__ == "__main__":
    main()
