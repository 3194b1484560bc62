"""The minibatch kernels against the double-precision passes, and against Adam in NumPy."""

import numpy as np
import pytest

import qkanc
from qkanc.fitting import tuning
from qkanc.fitting.course import Course, Lesson
from qkanc.fitting.member import Member, _addresses
from qkanc.kernels import adam
from qkanc.kernels.batch_gradient import gradient_kernel
from qkanc.kernels.stack import stack_of

ROWS = 128
NETWORKS = {
    "wide": "outputs y; ignore label; layer * -> 20; layer 20 -> 1",
    "one layer of classes": "outputs label; ignore y; layer * -> * { curve = bspline(9) }",
    "three layers, mixed": """outputs y; ignore label
        layer * -> 5 { curve = fourier(2); edge a -> 2 { curve = gaussian(4) } }
        layer 5 -> 3 { curve = bspline(12, degree = 2, base = silu) }
        layer 3 -> 1 { curve = bezier(3); edge 2 -> 1 { curve = gaussian(3) } }""",
}


def started(model):
    """A member that has taken a few steps, with its course, cells and loss."""
    random = np.random.default_rng(0)
    a, b = random.random((2, ROWS))
    rows = {"a": a, "b": b, "kind": random.choice(list("pqr"), ROWS), "w": 0.5 + b}
    rows |= {"y": 1e4 + 30 * np.sin(4 * a * b), "label": np.array(list("xyz"))[(3 * a).astype(int)]}
    problem = qkanc.compile(source=f"data {{ weight = w }}\nmodel {{ {model} }}", train=rows)
    wiring, loss = problem.task.network.wiring, problem.driver.loss
    ((scaled, _),) = loss.stretches()
    course = Course(wiring, loss, scaled)
    member = Member(course, Lesson(tuning.STYLES[1], range(wiring.widths[1]), ROWS, seed=0))
    member.train(cells := course.cells(scaled), until=0.05)
    cells[:, -1] = scaled.weights / scaled.weights.mean()
    return member, course, cells, wiring, loss, scaled


def gradient_of(member, cells):
    member._arrays.gradient[:] = 0
    passed = member._pass(cells, np.arange(ROWS), ROWS)
    gradient_kernel(member._layout).run(*_addresses(passed))
    return member._arrays.gradient.astype(float)


@pytest.mark.parametrize("model", NETWORKS.values(), ids=NETWORKS)
def test_outputs_and_gradient_are_those_of_the_written_network(model, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_DOUBT", 0)
    member, course, cells, wiring, loss, scaled = started(model)
    points, terms = np.zeros((2, wiring.size + 1))
    member.write(course, points, terms, 1.0)
    wanted = stack_of(wiring).forward(scaled.channels.T, points[:-1])[-1]
    found = member.nodes_at(cells, np.arange(ROWS))
    np.testing.assert_allclose(found, (wanted - course.origins) / course.units, atol=1e-4)

    lines, gradient = gradient_of(member, cells)[1:], np.zeros(wiring.size + 1)
    for sheet in (sheet for sheets in course.sheets for sheet in sheets):
        size, lanes = sheet.places.shape
        unit = course.units[0] ** (1 if sheet.layer == wiring.depth - 1 else 2)
        gradient[sheet.places], lines = lines[:size, :lanes] * unit / ROWS, lines[size:]
    exact = 2 * loss.gradient(points[:-1])[1]
    np.testing.assert_allclose(gradient[:-1], exact, atol=1e-3 * np.abs(exact).max())


def test_a_step_is_adams_with_decay_and_lasso():
    member, _, cells, *_ = started(NETWORKS["wide"])
    arrays = member._arrays
    before = {name: getattr(arrays, name).astype(float) for name in arrays._fields[:4]}
    starts, places, values = arrays.to_amplitudes
    products = gradient_of(member, cells)[places] * values[:, None]
    slope = np.add.reduceat(products, starts[:-1])
    rate, lasso, first, second = schedule = np.float32([0.03, 0.7, 1.1, 3.0])
    member._step(cells, np.arange(ROWS), schedule[None])

    momentum = adam.MOMENTUM * before["momenta"] + (1 - adam.MOMENTUM) * slope
    square = adam.MEMORY * before["squares"] + (1 - adam.MEMORY) * slope**2
    pace, decay, own_lasso, _ = arrays.habits.T[:, :, None]
    sizes = np.diff(arrays.bounds)
    move = rate * pace * first * momentum / np.sqrt(second * square + 1e-12)
    shrink = 1 + rate * (decay + lasso * own_lasso * before["pressure"].repeat(sizes, axis=0))
    wanted = (before["amplitudes"] - move * arrays.live.repeat(sizes, axis=0)) / shrink
    np.testing.assert_allclose(arrays.amplitudes, wanted, atol=1e-5)
