"""Every format gives every assignment the BQM's energy, as another library reads it."""

import json
import re
from pathlib import Path

import dimod
import numpy as np
import pytest
from dimod.serialization import coo
from qiskit.quantum_info import SparsePauliOp

from qkanc.api.jobs import build
from tests.jobs.models import every_assignment, highs_with, problem_of, proven

FORMATS = ["qubo", "lp", "ising", "pauli", "hubo"]


def built(problem, folder):
    paths = build(problem, folder, "m", FORMATS, None).paths
    with open(paths["bqm"], "rb") as file:
        return paths, dimod.BQM.from_file(file)


@pytest.mark.parametrize(
    ("kind", "unit"),
    [("flat", 1), ("flat", 1e-5), ("flat", 1e11), ("deep", 1), ("walls", 1), ("window", 1)],
)
def test_every_format_has_the_energies(kind, unit, tmp_path, recwarn):
    paths, bqm = built(problem_of(kind, unit), tmp_path)
    assert any("MIP solver" in str(each.message) for each in recwarn) == (unit < 1)
    texts = {name: Path(paths[name]).read_text() for name in [*FORMATS, "map"]}
    meanings, count = json.loads(texts["map"]), bqm.num_variables
    bits, order = every_assignment(count), range(count)
    energies = bqm.energies((bits, list(meanings)))
    assert bqm.offset and np.ptp(energies)

    def check(found, among=slice(None), within=1e-12):
        np.testing.assert_allclose(found, energies[among], rtol=0, atol=within * energies.max())

    offset = float(re.search(r"# offset=(.*)", texts["qubo"])[1])
    check(coo.loads(texts["qubo"]).energies((bits, order)) + offset)

    ising = json.loads(texts["ising"])
    couplings = {(i, j): bias for i, j, bias in ising["J"]}
    spins = dimod.BQM.from_ising(ising["h"], couplings, ising["offset"])
    check(spins.energies((2 * bits - 1, order)))

    pauli = json.loads(texts["pauli"])
    hamiltonian = SparsePauliOp.from_sparse_list(pauli["terms"], pauli["num_qubits"])
    check(hamiltonian.to_matrix(sparse=True).diagonal())

    column = dict(zip(meanings, bits.T, strict=True))
    is_sound = np.ones(len(bits), bool)
    for label, meaning in meanings.items():
        is_sound &= column[label] == np.prod(
            [column[b] for b in meaning.get("product", [label])], 0
        )
    lines = [line.split() for line in texts["hubo"].splitlines()[1:]]
    polynomials = [dimod.BinaryPolynomial({tuple(own): float(c) for c, *own in lines}, "BINARY")]
    for each in polynomials + ([] if kind == "window" else [problem_of(kind, unit).hubo]):
        assert each.variables == {label for label in meanings if "*" not in label}
        check(each.energies((bits[is_sound], list(meanings))), is_sound)

    highs, found = highs_with(paths), []
    check(proven(highs), energies.argmin(), 1e-9)
    # Of a larger model's assignments, HiGHS is given a sample of the sound and of the broken.
    random = np.random.default_rng(0)
    tried = np.concatenate(
        [random.permutation(np.flatnonzero(each))[:64] for each in (is_sound, ~is_sound)]
    )
    highs.setOptionValue("solve_relaxation", True)
    for row in bits[tried].astype(float):
        highs.changeColsBounds(count, np.arange(count), row, row)
        found.append(proven(highs))
    check(found, tried, 1e-9)


def test_a_file_left_by_an_earlier_build_is_named(tmp_path):
    built(problem_of("flat"), tmp_path)
    with pytest.warns(UserWarning, match="earlier BQM") as told:
        build(problem_of("walls"), tmp_path, "m", FORMATS[:-1], None)
    assert ["m.hubo" in str(each.message) for each in told] == [True]


def test_a_hubo_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("qkanc.lowering.hubo._MOST_TERMS", 22)
    assert len(problem_of("flat").hubo) == 22
    monkeypatch.setattr("qkanc.lowering.hubo._MOST_TERMS", 21)
    with pytest.raises(ValueError, match="22 terms"):
        len(problem_of("flat").hubo)
