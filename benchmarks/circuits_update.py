"""One double DQN update at the paper's settings, beside pykan's on the same network and batch.

AgentRun with `python -m benchmarks.circuits_update`.
"""

import numpy as np
import torch
from kan import KAN

from benchmarks.common import EXAMPLES, best_time, print_table
from qkanc.api.checking import read_spec
from qkanc.base.threads import serial_blas
from qkanc.circuits.learning.learner import Learner, Transitions
from qkanc.circuits.learning.network import QNetwork, design_of
from qkanc.circuits.single_gates.game import GateGame
from qkanc.circuits.task.findings import Findings
from qkanc.circuits.task.problem import resolve
from qkanc.language import Expression

ROUNDS = 3


def filled_learner(task):
    """The paper's agent for a task, with a memory of random play, and one batch from it."""
    params = {"agent": Expression(f"paper_{task}()")}
    search = read_spec(EXAMPLES / f"{task}.qkan", params=params).search.value
    settings, random = search.agent.value, np.random.default_rng(0)
    game = GateGame(Findings(resolve(search)), settings, random)
    network = QNetwork(design_of(settings.network, game.ports), game.ports).initialise(random)
    steps = [game.play(network, 1.0)[:-1] for _ in range(settings.batch)]
    batch = Transitions(*map(np.concatenate, zip(*steps, strict=True)))
    learner = Learner(network, settings, random)
    learner.remember(batch)
    return learner, batch


def pykan_update(network, batch, fast):
    """The same update on pykan's network. Its batch is ready made, and it never moves a grid."""
    curve = network.design.curves[0]
    policy, target = (
        KAN(list(network.widths), grid=curve.intervals, k=curve.degree, auto_save=False)
        for _ in range(2)
    )
    if fast:
        policy.speed(), target.speed()
    optimiser = torch.optim.Adam(policy.parameters(), lr=5e-4)
    seen, following = (
        torch.zeros(len(codes), 2 * network.widths[0])
        .scatter(1, torch.tensor(codes.astype(int)), 1.0)[:, 1::2]
        .contiguous()
        for codes in (batch.seen, batch.following)
    )
    actions = torch.tensor(batch.actions)[:, None]
    rewards, discounts = (torch.tensor(column).float()[:, None] for column in batch[3:5])

    def update():
        with torch.no_grad():
            chosen = policy(following).argmax(1, keepdim=True)
            wanted = rewards + discounts * target(following).gather(1, chosen)
        optimiser.zero_grad()
        torch.nn.functional.smooth_l1_loss(policy(seen).gather(1, actions), wanted).backward()
        optimiser.step()

    return update


def measure(task):
    learner, batch = filled_learner(task)
    peers = [pykan_update(learner.network, batch, fast) for fast in (True, False)]
    count = 4 * learner.settings.sync  # so that copies and grid updates are part of the time

    def ours():
        for _ in range(count):
            learner.replay()

    rounds = [
        (best_time(ours, 2) / count, *(best_time(peer, 2) for peer in peers)) for _ in range(ROUNDS)
    ]
    own, fast, shipped = 1000 * np.min(rounds, axis=0)
    return list(learner.network.widths), own, fast, fast / own, shipped, shipped / own


if __name__ == "__main__":
    torch.set_num_threads(1)
    header = "network", "qkanc, ms", "pykan with .speed(), ms", "ratio", "as shipped, ms", "ratio"
    with serial_blas:
        print_table(header, map(measure, ("bell", "ghz")))
