"""How many known laws `find_formula` recovers from their rows alone.

Run as `python -m benchmarks.formulas [LAWS.tsv ...] [--noise 0 0.01] [--rows N] [--pykan]`. A file
has a name, a formula and `input:low:high` ranges on each line. Without one, the laws in
`benchmarks/laws` are used, with their columns shuffled among two idle ones.

A formula is recovered if, with its constants refitted on noise-free rows, it matches the law to
1e-9 of its spread on ranges half as wide again, and has at most twice the law's operations. Only
floats are refitted: a whole number, a fraction or a multiple of pi has to be right as it stands.
"""

import argparse
import csv
import time
import warnings
import zlib
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

import qkanc
from benchmarks.common import print_table
from qkanc.formulas.symbolic import text_of

ROWS = 2000
OWN_LAWS = sorted((Path(__file__).parent / "laws").glob("*.tsv"))
_PYKAN_CURVES = ["x", "x^2", "x^3", "1/x", "1/x^2", "sqrt", "exp", "log", "sin", "tanh", "abs", "0"]
_SPELLINGS = {"arcsin": sympy.asin, "arccos": sympy.acos, "ln": sympy.log}


class Law(NamedTuple):
    name: str
    truth: Any
    symbols: list
    ranges: np.ndarray

    def rows(self, random, widen=1.0):
        """Inputs, and the law's values, on the rows where it is defined."""
        middle, half = self.ranges.mean(axis=1), np.ptp(self.ranges, axis=1) / 2 * widen
        x = random.uniform(middle - half, middle + half, (4 * ROWS, len(middle))).T
        with np.errstate(all="ignore"):
            y = sympy.lambdify(self.symbols, self.truth)(*x)
        kept = np.flatnonzero(np.isfinite(y))[:ROWS]
        return x[:, kept], y[kept]

    def table(self, noise, seed, count=ROWS):
        random = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        x, y = (each[..., :count] for each in self.rows(random))
        return x, y + noise * np.sqrt(np.mean(y**2)) * random.standard_normal(len(y))


def read_laws(path, idle=0):
    """The columns are called x1, x2, ..., so that their names say nothing."""
    with open(path, encoding="utf-8") as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    for line in lines:
        ranges = [each.split(":") for each in line["ranges"].split()]
        if idle:
            ranges += [(f"idle{k}", (1, -2)[k % 2], 3) for k in range(idle)]
            np.random.default_rng(len(line["formula"])).shuffle(ranges)
        symbols = list(sympy.symbols(f"x1:{len(ranges) + 1}"))
        names = {name: symbol for (name, *_), symbol in zip(ranges, symbols, strict=True)}
        truth = sympy.parse_expr(line["formula"], _SPELLINGS | names)
        yield Law(line["name"], truth, symbols, np.array([each[1:] for each in ranges], float))


def is_recovered(law, found):
    if sympy.count_ops(found) > 2 * sympy.count_ops(law.truth):
        return False
    floats = sorted(found.atoms(sympy.Float))
    unknowns = [sympy.Dummy() for _ in floats]
    general = found.xreplace(dict(zip(floats, unknowns, strict=True)))
    function, start = sympy.lambdify([*law.symbols, *unknowns], general), np.array(floats, float)
    random = np.random.default_rng(1)
    (x, y), (wide_x, wide_y) = law.rows(random), law.rows(random, widen=1.5)

    def residuals(ratios):
        return np.nan_to_num(
            (function(*x, *ratios * start) - y) / y.std(), nan=1e3, posinf=1e3, neginf=1e3
        )

    with np.errstate(all="ignore"):
        ratios = np.ones(len(start))
        if floats:
            tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
            ratios = least_squares(residuals, ratios, method="lm", max_nfev=400, **tight).x
        errors = function(*wide_x, *ratios * start) - wide_y
        return bool(np.abs(errors).max() <= 1e-9 * wide_y.std())


def ours(law, x, y):
    columns = {symbol.name: column for symbol, column in zip(law.symbols, x, strict=True)}
    return qkanc.find_formula(columns | {"y": y}, "y").expression


def pykan(law, x, y):
    """The recipe of pykan's own tutorial: fit with sparsity, prune, refine, name, and refit."""
    import torch
    from kan import KAN

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    spread = float(y.std())  # or the penalty prunes every node of a small target
    inputs, labels, cut = (
        torch.tensor(x.T),
        torch.tensor(y[:, None] / spread),
        len(y) * 4 // 5,
    )
    rows = {"train_input": inputs[:cut], "train_label": labels[:cut]}
    rows |= {"test_input": inputs[cut:], "test_label": labels[cut:]}
    with TemporaryDirectory() as folder, chdir(folder):  # it saves every stage
        model = KAN([len(x), 5, 1], grid=3, k=3, seed=0)
        model.fit(rows, opt="LBFGS", steps=20, lamb=0.001)
        model = model.prune()
        model.fit(rows, opt="LBFGS", steps=10, update_grid=False)
        model(inputs[:200])  # the rows on which curves are named
        model.auto_symbolic(lib=_PYKAN_CURVES, verbose=0)
        model.fit(rows, opt="LBFGS", steps=10, update_grid=False)
        return spread * model.symbolic_formula(var=law.symbols)[0][0]


def power_law(law, x, y):
    """The control: a straight line on logarithms, with its exponents rounded to halves."""
    lines = np.vstack([np.log(np.abs(x)), np.ones(len(y))]) * np.abs(y)
    halves = np.rint(2 * np.linalg.lstsq(lines.T, np.log(np.abs(y)) * np.abs(y))[0][:-1])
    pairs = zip(law.symbols, halves.astype(int), strict=True)
    return float(np.median(y)) * sympy.Mul(*(s ** sympy.Rational(k, 2) for s, k in pairs))


def trials(laws, method, noise, seed, count):
    for law in laws:
        x, y = law.table(noise, seed, count)
        began = time.process_time()
        found = sympy.sympify(method(law, x, y))
        seconds = time.process_time() - began
        recovered = is_recovered(law, found)
        if method is ours and not recovered:
            print(f"missed {law.name} in {seconds:.1f} s: {text_of(found, 4)[:150]}", flush=True)
        yield recovered, seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.01])
    parser.add_argument("--seed", type=int, default=0, help="of the rows")
    parser.add_argument("--rows", type=int, default=ROWS, help=f"at most {ROWS}")
    parser.add_argument("--pykan", action="store_true", help="both methods, on every tenth law")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qkanc.QkancWarning)
    lines = []
    for path in arguments.files or OWN_LAWS:
        laws = list(read_laws(path, idle=0 if arguments.files else 2))
        laws = laws[::10] if arguments.pykan else laws
        for noise in arguments.noise:
            for method in (ours, pykan if arguments.pykan else power_law):
                results = trials(laws, method, noise, arguments.seed, arguments.rows)
                recovered, seconds = np.array(list(results)).T
                share = f"{recovered.sum():.0f} of {len(laws)} ({recovered.mean():.0%})"
                times = float(np.median(seconds)), float(seconds.max())
                lines.append((path.stem, noise, method.__name__, share, *times))
    print_table(["laws", "noise", "method", "recovered", "median s", "most s"], lines)


if __name__ == "__main__":
    main()
