"""Models whose lattice does not depend on the rows, and the comparison of their BQMs."""

import numpy as np
import pytest

import qkanc

ENCODING = "encoding = binary(3, range = [-2, 2])"
LAYERS = {
    "bezier": f"layer * -> * {{ curve = bezier(3); {ENCODING} }}",
    "spline": f"layer * -> * {{ curve = bspline(intervals = 6); {ENCODING} }}",
    "waves": f"layer * -> * {{ curve = fourier(2); {ENCODING} }}",
    "deep": "layer * -> 1 { curve = bezier(1); encoding = binary(2, range = [-1, 1]) }\n"
    "layer 1 -> * { curve = bezier(2); encoding = binary(2, range = [-2, 2]) }",
}
NUMBERS = "a in [0, 1], b in [0, 1]"
WITH_CLASS = NUMBERS + ', kind in ["red", "green", "blue"]: class'


def source(layers="bezier", inputs=NUMBERS, outputs="y", data="", objective="mse(train)"):
    return f"""
        data {{ {data} }}
        model {{
            inputs {inputs}
            outputs {outputs}
            {LAYERS.get(layers, layers)}
        }}
        minimize {objective} + 1e-4 * roughness
        solve {{ penalty = 3 }}
    """


def batch(seed, count=200, scale=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, count))
    kind = rng.integers(3, size=count)
    y = np.sin(3 * a) + a * b + 0.2 * kind + 0.1 * rng.normal(size=count)
    return {
        "a": a,
        "b": b,
        "kind": np.array(["red", "green", "blue"], object)[kind],
        "w": rng.uniform(0.5, 2, count),
        "y": y * scale + shift,
        "z": a - b * y,
        "label": np.digitize(y, [0.9, 1.3]),
    }


def joined(*batches):
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}


def picked(rows, which):
    return {name: column[which] for name, column in rows.items()}


def shuffled(rows, seed=0):
    return picked(rows, np.random.default_rng(seed).permutation(len(rows["a"])))


def trained(text, rows, **more):
    return qkanc.compile(source=text, train=rows, **more).solve()


def refused(words):
    return pytest.raises(qkanc.InputError, match=f"(?s){words}")


def coefficients(bqm, labels):
    linear, (left, right, biases), offset = bqm.to_numpy_vectors(labels)
    matrix = np.diag(linear)
    matrix[np.minimum(left, right), np.maximum(left, right)] = biases
    return matrix, offset


def assert_same_bqm(found, wanted, tolerance=1e-9):
    assert set(found.variables) == set(wanted.variables)
    labels = list(wanted.variables)
    (ours, our_offset), (theirs, offset) = coefficients(found, labels), coefficients(wanted, labels)
    largest = np.abs(theirs).max()
    assert np.abs(ours - theirs).max() <= tolerance * largest
    assert abs(our_offset - offset) <= tolerance * max(largest, abs(offset))


def assert_as_fresh(model, text, rows, tolerance=1e-9, **more):
    fresh = qkanc.compile(source=text, train=rows, **more)
    assert_same_bqm(model.problem().bqm, fresh.bqm, tolerance)
    assert model.fitted.statistics["train"].tally == fresh.driver.statistics["train"].tally
