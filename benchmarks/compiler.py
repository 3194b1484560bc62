"""Arrays to a BQM and to a trained model, beside the NumPy yardstick. One thread, warm."""

import tracemalloc

import numpy as np

import qkanc
from benchmarks.common import PAPER_DEGREES, best_time, paper_task, print_table, yardstick

ROWS = 1_000_000


def paper_row(name):
    path, sets = paper_task(name, ROWS)

    def compiled():
        return qkanc.compile(path, threads=1, **sets)

    numpy = yardstick(PAPER_DEGREES[name])
    to_bqm = best_time(lambda: compiled().bqm, 15)
    to_model = best_time(lambda: compiled().solve(), 15)
    tracemalloc.start()
    variables = compiled().bqm.num_variables
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times = numpy * 1e3, to_bqm * 1e3, numpy / to_bqm, to_model * 1e3, to_model / numpy
    return name, variables, *times, peak


def layer_row(inputs, degree):
    rows = ROWS  # at 100 inputs, NumPy needs 8 GB
    *columns, target = np.random.default_rng(1).random((inputs + 1, rows))
    table = {f"x{index}": x for index, x in enumerate(columns)} | {"y": target + columns[0] ** 2}
    source = f"model {{ outputs y; layer * -> 1 {{ curve = bezier({degree}) }} }}"
    repeats = 5 if inputs <= 8 else 1
    numpy = yardstick(degree, rows, inputs, repeats)
    ours = best_time(lambda: qkanc.compile(source=source, train=table, threads=1).bqm, repeats)
    return inputs, degree, f"{rows:,}", numpy * 1e3, ours * 1e3, numpy / ours


def main():
    header = ["task", "variables", "NumPy, ms", "to BQM, ms", "times faster", "to model, ms"]
    print_table([*header, "share of NumPy", "extra MB"], map(paper_row, PAPER_DEGREES))
    shapes = [(2, degree) for degree in range(1, 7)] + [(8, 1), (8, 3), (30, 3), (100, 3)]
    header = ["inputs", "degree", "rows", "NumPy, ms", "to BQM, ms", "times faster"]
    print_table(header, (layer_row(*shape) for shape in shapes))


if __name__ == "__main__":
    main()
