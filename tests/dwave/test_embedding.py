import dimod
import networkx
import numpy as np
import pytest
from dwave.embedding import embed_bqm, verify_embedding

from qkanc.solvers.dwave import cliques
from qkanc.solvers.dwave.device import model_device
from qkanc.solvers.dwave.embedding import Embedder
from qkanc.solvers.dwave.fit import sufficient_bits, topology_fit
from qkanc.solvers.dwave.physical import Placement, lay_out, read_back
from tests.solvers.problems import dense

ZEPHYR = ("zephyr", 0.02)


def placed(bqm, device, signs=None):
    chains = Embedder(device).embed(bqm)
    return Placement(chains, signs or [1] * len(chains))


@pytest.mark.parametrize("topology", ["zephyr", "pegasus"])
def test_cliques_side_by_side_are_valid_and_share_no_qubit(topology):
    device = model_device(topology, 0.02)
    tiles = Embedder(device).cliques(16, 16)
    together = networkx.disjoint_union_all([networkx.complete_graph(16)] * 16)
    chains = [chain for tile in tiles for chain in tile]
    verify_embedding(dict(enumerate(chains)), together, device.graph)
    assert max(map(len, chains)) <= 4


def test_an_embedding_is_found_once_for_each_working_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("QKANC_CACHE", str(tmp_path))
    found = Embedder(model_device(*ZEPHYR)).embed(dense(20))
    monkeypatch.setattr(cliques, "_ladder", lambda graph: [])
    assert Embedder(model_device(*ZEPHYR)).embed(dense(20, seed=1)) == found
    assert Embedder(model_device("zephyr")).embed(dense(20)) == []


def test_couplings_of_zero_are_dropped_before_embedding():
    ring = networkx.cycle_graph(200)
    bqm = dimod.generators.ran_r(1, 200, seed=0)
    for u, v in bqm.quadratic:
        bqm.set_quadratic(u, v, float(ring.has_edge(u, v)))
    device = model_device(*ZEPHYR)
    verify_embedding(dict(enumerate(Embedder(device).embed(bqm))), ring, device.graph)


def test_the_physical_problem_is_oceans_own_embedding_scaled():
    device, bqm = model_device(*ZEPHYR), dense(12, vartype="SPIN")
    placement = placed(bqm, device)
    ours = lay_out([bqm], [placement], device, chain_strength=3.0).to_bqm()
    largest = max(map(abs, bqm.quadratic.values()))
    chains = dict(zip(bqm.variables, placement.chains, strict=True))
    theirs = embed_bqm(bqm, chains, device.graph.adj, chain_strength=3 * largest)
    theirs.scale(2 / (3 * largest))
    theirs.offset = 0
    dimod.testing.assert_bqm_almost_equal(ours, theirs, ignore_zero_interactions=True)


def test_the_chain_strength_scales_with_the_bqm():
    device, bqm = model_device(*ZEPHYR), dense(12)
    small, large = (lay_out([b], [placed(bqm, device)], device) for b in (bqm, 1000 * bqm))
    assert np.allclose(small.j, large.j) and np.allclose(small.h, large.h)


def test_chains_hold_even_with_no_couplings():
    device = model_device(*ZEPHYR)
    bqm = dimod.BinaryQuadraticModel(dict.fromkeys("abcdefgh", 1.0), {}, 0, "SPIN")
    problem = lay_out([bqm], [placed(dense(8), device)], device)
    assert np.count_nonzero(problem.j < 0) >= 8 and not (problem.j > 0).any()


def test_a_gauge_changes_no_energy_gap():
    device, bqm, random = model_device(*ZEPHYR), dense(10), np.random.default_rng(0)
    placement = placed(bqm, device, random.choice([-1, 1], 10).tolist())
    physical = lay_out([bqm], [placement], device).to_bqm()
    qubits, lengths = placement.flat()
    spins = np.repeat(random.choice([-1, 1], (20, 10)), lengths, axis=1)
    answer = dimod.SampleSet.from_samples_bqm((spins, qubits.tolist()), physical)
    (samples,) = read_back([bqm], [placement], answer)
    assert np.corrcoef(samples.record.energy, answer.record.energy)[0, 1] == pytest.approx(1)
    assert not samples.record.chain_break_fraction.any()


def test_broken_chains_go_to_the_majority_and_are_counted():
    bqm = dimod.BinaryQuadraticModel({"b": 1, "a": 2}, {}, 0, "BINARY")
    answer = dimod.SampleSet.from_samples({7: -1, 3: 1, 5: 1, 9: -1}, "SPIN", 0)
    (samples,) = read_back([bqm], [Placement([[7, 3, 5], [9]], [1, 1])], answer)
    assert samples.first.sample == {"b": 1, "a": 0}
    assert (samples.first.energy, samples.first.chain_break_fraction) == (1, 0.5)


def test_the_fit_tells_qubits_chains_and_precision():
    even = dimod.generators.ran_r(1, 32, seed=0)
    fit = topology_fit(even, "zephyr")
    assert (fit.fits, fit.longest_chain) == (True, 4) and 96 <= fit.physical_qubits <= 128
    even.set_quadratic(0, 1, 2.0**-12)
    assert topology_fit(even, "zephyr").precision_bits >= 13 > fit.precision_bits
    assert not topology_fit(dense(185), "zephyr").fits


@pytest.mark.parametrize("seed", range(3))
def test_the_sufficient_bits_are_the_fewest_that_keep_the_optimum(seed):
    """Least squares in ten spins, whose rounded versions are solved by enumeration."""
    random, solver = np.random.default_rng(seed), dimod.ExactSolver()
    columns = random.normal(size=(30, 10)) + 3 * random.normal(size=(30, 1))
    target = columns @ random.choice([-1, 1], 10) + random.normal(size=30)
    gram, device = columns.T @ columns, model_device("zephyr")
    h, j = -2 * target @ columns, 2 * np.triu(gram, 1)
    bqm = dimod.BinaryQuadraticModel(h, j, target @ target + np.trace(gram), "SPIN")
    best = solver.sample(bqm).first.energy

    def excess(bits):
        step = max(np.abs(h).max() / device.h_range[1], np.abs(j).max()) / (2 ** (bits - 1) - 1)
        rounded = dimod.BinaryQuadraticModel(np.round(h / step), np.round(j / step), 0, "SPIN")
        return bqm.energies(solver.sample(rounded).lowest()).mean() / best - 1

    bits = sufficient_bits(bqm, device, best)
    assert excess(bits) <= 0.05 < excess(bits - 1)
    assert sufficient_bits(bqm, device, best / 2) is None
