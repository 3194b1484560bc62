"""Saved guides: their signs, their training, their file and their command."""

import json
import zipfile
from itertools import product

import numpy as np
import pytest
import stim

import qkanc
from qkanc import InputError
from qkanc.circuits.guides import guide_file
from qkanc.circuits.guides.evolution import random_state
from qkanc.circuits.guides.guide import DESIGNS, Guide, Training
from qkanc.circuits.stabilisers import map_beam
from qkanc.circuits.stabilisers import sweeps as signs
from qkanc.circuits.stabilisers.map_beam import MapBeam
from qkanc.circuits.stabilisers.routes import lone_pauli, moved, packed, syndromes_of
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.task.device import Device
from qkanc.circuits.vocabulary import GridMap
from qkanc.cli.main import main
from tests.circuits.support import problem_of, search
from tests.circuits.test_large_states import assert_prepares, random_generators, target


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grid(rows, columns):
    return Device.joining(rows * columns, GridMap(rows, columns).pairs())


def mean_gates(scorer, device, count, width):
    random = np.random.default_rng(7)
    states = [random_state(device.qubits, random) for _ in range(count)]
    beam = MapBeam(sweeps_over(device, random), scorer, random)
    routes = [beam.route(state, width).tolist() for state in states]
    for end in map(moved, states, routes):
        assert all(lone_pauli(end, qubit) for qubit in range(device.qubits))
    return np.mean([*map(len, routes)])


@pytest.mark.parametrize("seed", range(3))
def test_signs_agree_with_a_list_of_all_stabilisers(seed):
    generators = random_generators(6, seed)
    group = [stim.PauliString(6)]
    for each in map(stim.PauliString, generators):
        group += [each * other for other in group]
    letters = np.array([[*each] for each in group])
    letters = np.array([0, 1, 3, 2])[letters]  # as X, Z, Y
    sweeps = signs.Sweeps(grid(2, 3), [[0, 3, 1, 4, 2, 5]])
    state = syndromes_of(problem_of(target(generators)).tableau)
    words = np.array([packed(state, 6).T])
    before, table = sweeps.entropies(words)[0].astype(int), np.zeros((5, 5), int)
    prices = np.random.default_rng(seed).integers(1000, size=(5, 5, signs.SIGNS))
    shared, own = 0, np.zeros((len(sweeps.pairs), 3, 3), int)
    for (cut, side), (pair, ends) in product(enumerate(sweeps.sides), enumerate(sweeps.pairs)):
        if side[ends[0]] == side[ends[1]]:
            continue
        price, detected, shown = prices[cut, before[cut]], {}, set()
        for end in ends.tolist():
            local = {*letters[~letters[:, side != side[end]].any(axis=1), end]} - {0}
            detected[end] = {p: bool(local - {p}) * (1 if side[end] else 2) for p in (1, 2, 3)}
            loose = {0: 2, 1: 1, 3: 0}[len(local)]
            shared += loose * price[signs.LOOSE_INNER if side[end] else signs.LOOSE_OUTER]
        a, b = ends.tolist()
        for p, q in product((1, 2, 3), repeat=2):
            after = sweeps.entropies(np.array([packed(moved(state, [(a, p, b, q)]), 6).T]))[0]
            sign = signs.REMOVES if after[cut] < before[cut] else detected[a][p] + detected[b][q]
            own[pair, p - 1, q - 1] += price[sign]
            shown.add(sign)
        shared += price[signs.REDUCIBLE] * (signs.REMOVES in shown)
    np.testing.assert_array_equal(sweeps.outlook(words, table, prices)[0], shared + own.ravel())


def test_a_stalled_beam_finds_the_move_that_changes_no_entropy(monkeypatch):
    rescued = mean_gates(Scorer(), grid(1, 28), 6, 4)
    monkeypatch.setattr(map_beam, "_RESCUE", -1)
    assert rescued < mean_gates(Scorer(), grid(1, 28), 6, 4)


@pytest.mark.parametrize("design", DESIGNS.values())
def test_a_guide_of_zeros_is_plain_scoring(design):
    sweeps = sweeps_over(grid(3, 4), np.random.default_rng(0))
    guide = Guide(design, Training((), 0, 1, 0))
    for ours, plain in zip(guide.costs(sweeps), Scorer().costs(sweeps), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-12)


def test_training_on_one_line_shortens_circuits_on_a_longer_one():
    guide = qkanc.train_guide("line(10)", searches=600, width=1).guide
    assert mean_gates(guide, grid(1, 12), 40, 2) < 0.95 * mean_gates(Scorer(), grid(1, 12), 40, 2)


def test_the_shipped_guide_beats_plain_scoring_on_a_line_that_it_never_saw():
    guide, line = qkanc.load_guide().guide, grid(1, 16)
    assert "line(16)" not in guide.training.maps
    assert mean_gates(guide, line, 20, 8) < 0.95 * mean_gates(Scorer(), line, 20, 8)


def test_the_default_agent_credits_the_guide_only_with_a_better_circuit(monkeypatch):
    generators = random_generators(18)
    settings = target(generators), "coupling = line(18); effort = 0.01"
    guided = search(*settings)
    assert_prepares(guided, generators, grid(1, 18).pairs)
    useless = Guide(DESIGNS["kan"], Training(("line(4)",), 1, 1, 0))
    useless.network.layers[0].points[0, :, 1 + signs.REMOVES] = 4
    guide_file.save(useless, "useless.qkm")
    plain = search(*settings, 'agent = saved("useless.qkm")')
    assert (guided.method, plain.method) == ("KAN-guided beam", "entropy-guided beam")
    assert guided.circuit.cx < plain.circuit.cx


def test_a_saved_guide_keeps_the_default_agents_layout_and_spare_qubits():
    qkanc.load_guide().save("own.qkm")
    settings = target(random_generators(9)), "coupling = grid(3, 4); layout = auto; effort = 0.01"
    assert search(*settings, 'agent = saved("own.qkm")').qasm == search(*settings).qasm


@pytest.mark.parametrize("network", DESIGNS)
def test_the_command_saves_the_guide_that_python_trains(network, capsys):
    words = f"guide line(5) --searches 20 --seed 3 --network {network} -o a.qkm --json".split()
    assert main(words) == 0
    assert json.loads(capsys.readouterr().out)["trials"][0]["guided"] >= 3
    trained = qkanc.train_guide("line(5)", searches=20, seed=3, network=network)
    opened = qkanc.load_guide("a.qkm")
    assert str(opened) == str(trained)
    assert trained.guide.network.parameters.any()
    np.testing.assert_array_equal(opened.guide.network.parameters, trained.guide.network.parameters)
    further = qkanc.train_guide([[0, 1], [1, 2], [1, 3]], searches=1, start=opened).guide.network
    assert np.abs(further.parameters - trained.guide.network.parameters).max() < 0.2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "has format 2"),
        ({"parameters": [0.0]}, "parameters do not fit"),
        ({"parameters": [float("nan")] * 180}, "parameters do not fit"),
        ({"network": {"widths": [10**9]}}, "too large"),
        ({"network": {"widths": [], "curves": [[0, 2]]}}, "curves do not fit"),
        ({"outputs": ["weight"]}, "outputs are unknown"),
        ({"training": None}, "not a whole guide"),
    ],
)
def test_a_damaged_guide_is_refused(change, words):
    with zipfile.ZipFile(guide_file.SHIPPED) as good, zipfile.ZipFile("bad.qkm", "w") as bad:
        bad.writestr("guide.json", json.dumps(json.loads(good.read("guide.json")) | change))
    with pytest.raises(InputError, match=words):
        qkanc.load_guide("bad.qkm")


def test_guides_and_models_are_told_apart(tmp_path, capsys):
    with zipfile.ZipFile("model.qkm", "w") as archive:
        archive.writestr("model.json", "{}")
    before = (tmp_path / "model.qkm").read_bytes()
    assert main(["guide", "line(5)", "-o", "model.qkm"]) != 0
    assert "would be lost" in capsys.readouterr().err
    assert (tmp_path / "model.qkm").read_bytes() == before
    with pytest.raises(InputError, match="model of a table"):
        search("target = bell", 'agent = saved("model.qkm")')
    with pytest.raises(InputError, match=r"qkm: this is a guide for circuit search.*\s+hint: use"):
        qkanc.load(guide_file.SHIPPED)


def test_a_guide_says_where_it_is_of_no_use():
    qkanc.load_guide().save("own.qkm")
    with pytest.raises(InputError, match="serves stabiliser states"):
        search("target = w(3)", 'agent = saved("own.qkm")')
    assert "not used" in search("target = ghz(5)", 'agent = saved("own.qkm")').notes[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o a.qkm", "no map"),
        ("line(3) -o a.qkm", "4 to 400 qubits"),
        ("[[0,1],[2,3]] -o a.qkm", "no path from qubit 0 to qubit 2"),
        ("line(5) --seed -1 -o a.qkm", "`seed` is -1"),
        ("line(5) --searches 5", "is for training"),
        ("line(5) -o a.qkm --plot a.gif", "not the name of a picture"),
        ("--from none.qkm", "cannot read this guide"),
    ],
)
def test_the_command_refuses_before_it_trains(words, cause, tmp_path, capsys):
    assert main(["guide", *words.split()]) != 0
    assert cause in capsys.readouterr().err
    assert not [*tmp_path.iterdir()]
