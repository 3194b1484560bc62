"""The integer C, compiled under the sanitiser and run beside `predict`."""

import subprocess
import warnings

import numpy as np

from tests.exports.test_code import STRICT

EMPTY, LARGEST = -(2**31), 2**31 - 1
SANITISED = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
_MAIN = """
#include <stdio.h>
{includes}
struct entry {{ void (*run)(const int32_t *, int32_t *); size_t inputs; }};
static const struct entry all[] = {{{rows}}};
int main(void)
{{
    int32_t head[2], in[256], out[256];
    while (fread(head, 4, 2, stdin) && fread(in, 4, all[head[0]].inputs, stdin)) {{
        all[head[0]].run(in, out);
        fwrite(out, 4, (size_t)head[1], stdout);
    }}
    return 0;
}}
"""


class Program:
    """One program with the functions of all these exports, whose names are the keys."""

    def __init__(self, exports, folder):
        self._path = folder / "program"
        self._functions = [
            (name, function)
            for name, own in exports.items()
            for function in ("predict", "probabilities", "scores")
            if f"void {name}_{function}(" in own.source
        ]
        for name, own in exports.items():
            (folder / f"{name}.c").write_text(own.source)
        includes = "\n".join(f'#include "{name}.c"' for name in exports)
        rows = ", ".join(f"{{{name}_{own}, {name}_INPUTS}}" for name, own in self._functions)
        (folder / "main.c").write_text(_MAIN.format(includes=includes, rows=rows))
        command = ["cc", *STRICT, *SANITISED, folder / "main.c", "-o", self._path]
        subprocess.run(command, check=True)

    def run(self, name, function, cells, width):
        head = np.tile([self._functions.index((name, function)), width], (len(cells), 1))
        given = np.hstack([head, cells]).astype(np.int32).tobytes()
        done = subprocess.run([self._path], input=given, capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (0, b"")
        return np.frombuffer(done.stdout, np.int32).reshape(len(cells), width)


def any_cells(export, rows, count, seed=0):
    """The rows' own cells, those next to them, and any integers at all, in all mixtures."""
    rng, own = np.random.default_rng(seed), export.encode(rows).astype(np.int64)
    shape = count, own.shape[1]
    picked = np.take_along_axis(own, rng.integers(0, len(own), shape), 0)
    far = np.rint(rng.choice([-1, 1], shape) * 2 ** rng.uniform(0, 32, shape))
    ends = rng.choice([EMPTY, EMPTY + 1, -1, 0, 1, LARGEST - 1, LARGEST], shape)
    choices = [picked, picked + rng.integers(-1, 2, shape), picked + far, ends]
    mixed = np.choose(rng.choice(4, shape, p=[0.4, 0.25, 0.2, 0.15]), choices)
    return np.vstack([own, mixed]).clip(EMPTY, LARGEST).astype(np.int64)


def rows_for(model, export, cells):
    """What the integers stand for, and which rows the stated errors are for."""
    columns, rows = {each.name: each for each in model.fitted.network.inputs}, {}
    is_covered = np.ones(len(cells), bool)
    for (name, scale), own in zip(export.scales.items(), cells.T, strict=True):
        if scale:
            rows[name] = np.where(own == EMPTY, np.nan, own / scale)
        else:
            known = dict(enumerate(columns[name].categories)) | {EMPTY: None}
            rows[name] = np.array([known.get(each, "123456.789") for each in own.tolist()], object)
    for name, (low, high) in export.reaches.items():
        is_covered &= ~((rows[name] < low) | (rows[name] > high))
    if exposure := model.fitted.network.target.exposure:
        is_covered &= rows[exposure] > 0
    return {name: own[is_covered] for name, own in rows.items()}, is_covered


def share_of_stated_error(program, name, model, export, cells):
    """The worst error over the stated one. A classifier's labels are checked too."""
    rows, is_covered = rows_for(model, export, cells)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wanted = model.predict(rows)
        nodes = model.predictor.outputs(model.input_rows(rows).whole())
    found = program.run(name, "predict", cells, len(model.outputs))[is_covered]
    outputs = list(export.outputs.values())
    if model.classes is not None:
        every = nodes if nodes.shape[1] > 1 else np.insert(nodes, 0, model.fitted.recipe.cut, 1)
        is_clear = np.diff(np.sort(every)[:, -2:]).ravel() > export.margin
        assert is_clear.any()
        assert (model.classes[found[:, 0]] == wanted)[is_clear].all()
        function = "scores" if f"{name}_scores(" in export.source else "probabilities"
        wanted = nodes if function == "scores" else model.predictor.probabilities(nodes)
        found = program.run(name, function, cells, wanted.shape[1])[is_covered]
    scale, error, share, limit = np.array([list(vars(each).values()) for each in outputs]).T
    wanted = np.minimum(wanted.reshape(found.shape), limit)
    return float((np.abs(found / scale - wanted) / (error + share * np.abs(wanted))).max())
