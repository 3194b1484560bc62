"""Generated rows."""

import numpy as np


def smooth_rows(count=200, inputs=2, seed=0, noise=0.05, outputs=1):
    """Columns x1, x2, … and targets y1, y2, … that are smooth in them."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 2, (inputs, count))
    rows = {f"x{index + 1}": column for index, column in enumerate(x)}
    for output in range(outputs):
        clean = np.sin(x[0] * (output + 1)) + 0.3 * x[-1] * x[0] + 0.5
        rows[f"y{output + 1}"] = clean + noise * rng.normal(size=count)
    return rows


def write_csv(path, rows, separator=","):
    lines = [rows, *zip(*rows.values(), strict=True)]
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))
    return path
