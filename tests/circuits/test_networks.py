import copy

import numpy as np
import pytest
import torch

from qkanc import InputError
from qkanc.api.searching import torch_network
from qkanc.circuits.comparison import paper_kan
from qkanc.circuits.learning.learner import Learner, Transitions
from qkanc.circuits.learning.lookup import CODE
from qkanc.circuits.learning.network import Kan, Ports, QNetwork
from qkanc.circuits.vocabulary import Ddqn, Mlp
from qkanc.curves import Bezier, BSpline, Fourier, Gaussian
from tests.circuits.support import PAPER_GATES, search

DESIGNS = {
    "paper": paper_kan(3, 4),
    "mixed": Kan((3, 2), (Fourier(2), Gaussian(4), Bezier(2))),
    "one layer": Kan((), (BSpline(4),)),
    **{name: Mlp((6, 5), name) for name in ("relu", "leaky_relu", "elu")},
}


def observations(random, levels, rows=40):
    """What the network takes, and the same written out in full."""
    if not levels:
        return (values := random.normal(size=(rows, 7))), values
    values = random.integers(levels, size=(rows, 7))
    return ((np.arange(7) * levels + values) * (values > 0)).astype(CODE), values.astype(float)


@pytest.mark.parametrize("levels", [None, 2, 4])
@pytest.mark.parametrize("design", DESIGNS)
def test_values_and_gradients_agree_with_torch(design, levels):
    random = np.random.default_rng(1)
    network = QNetwork(DESIGNS[design], Ports(7, 4, levels)).initialise(random)
    seen, full = observations(random, levels)
    network.regrid(seen[:20])
    pulls = random.normal(size=(40, 4))

    def through_torch():
        return torch_network(network)(torch.tensor(full)).detach().numpy()

    np.testing.assert_allclose(network(seen), through_torch(), atol=1e-11)
    network.differentiate(network.trace(seen), pulls)
    direction, sums = random.normal(size=len(network.parameters)), []
    for step in (1e-7, -2e-7):
        network.parameters += step * direction
        network.refresh()
        sums.append((through_torch() * pulls).sum())
    assert network.gradient @ direction == pytest.approx((sums[0] - sums[1]) / 2e-7, rel=1e-5)


@pytest.mark.parametrize(("widths", "levels"), [((6,), None), ((40, 30), 2)])
def test_updates_agree_with_double_dqn_in_torch(widths, levels):
    """The wider network makes one pass for each distinct observation."""
    random = np.random.default_rng(2)
    network = QNetwork(Mlp(widths, "elu"), Ports(7, 4, levels)).initialise(random)
    learner = Learner(network, Ddqn(batch=40, memory=40, learning_rate=0.05), random)
    (codes, full), picks = observations(random, levels), random.integers(25, size=(2, 40))
    seen, following = codes[picks]
    legal = random.random((40, 4)) < [1, 0.5, 0.5, 0.5]
    choices, rewards = random.integers(4, size=40), random.normal(0, 2, 40)
    steps = Transitions(seen, following, choices, rewards, random.random(40), legal)
    learner.remember(steps)
    policy = torch_network(network)
    target, optimiser = copy.deepcopy(policy), torch.optim.Adam(policy.parameters(), lr=0.05)
    given = Transitions(*map(torch.tensor, (*full[picks], *steps[2:])))
    for _ in range(5):
        learner.update(np.arange(40))
        best = policy(given.following).masked_fill(~given.legal, -np.inf).argmax(1)
        wanted = given.rewards + given.discounts * target(given.following)[range(40), best]
        optimiser.zero_grad()
        values = policy(given.seen)[range(40), given.actions]
        torch.nn.functional.smooth_l1_loss(values, wanted.detach()).backward()
        optimiser.step()
    np.testing.assert_allclose(network(seen), policy(given.seen).detach(), atol=1e-9)


@pytest.mark.parametrize("levels", [None, 2])
def test_a_grid_update_keeps_the_function(levels):
    random = np.random.default_rng(3)
    network = QNetwork(paper_kan(3, 3), Ports(7, 4, levels)).initialise(random)
    seen, _ = observations(random, levels)
    before = network(seen)
    network.regrid(seen)
    hidden, layer = network.trace(seen)[1], network.layers[1]
    np.testing.assert_allclose(layer.low, hidden.min(axis=0), atol=0.02)
    np.testing.assert_allclose(network(seen), before, atol=0.02)
    np.testing.assert_array_equal(network.copy()(seen), network(seen))


@pytest.mark.parametrize(
    ("task", "widths", "parameters"),
    [
        ("bell; max_gates = 6; agent = paper_bell", (84, 2, 12), 1920),
        ("ghz(3); max_gates = 12; agent = paper_ghz", (288, 3, 21), 10_197),
        ("bell; max_gates = 6; agent = paper_noisy", (84, 10, 10, 12), 11_660),
    ],
)
def test_the_presets_have_the_papers_shapes(task, widths, parameters):
    result = search(f"target = {task}(episodes = 1)", PAPER_GATES, before="import std.agents")
    network = result.learning.network
    assert (network.widths, len(network.parameters)) == (widths, parameters)
    assert result.to_torch()(torch.zeros(2, widths[0])).shape == (2, widths[-1])


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ("layer 5 -> *", "needs a width of 8 here"),
        ("layer * -> * { encoding = binary(3) }", "sets only `curve`"),
    ],
)
def test_a_model_that_cannot_be_a_q_network(layers, words):
    with pytest.raises(InputError, match=words):
        search("target = bell; agent = ddqn(policy)", before=f"model policy {{ {layers} }}")
