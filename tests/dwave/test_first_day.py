"""What the real service and Ocean do that a first fake would not: faults, regions and old jobs."""

from itertools import combinations
from pathlib import Path

import networkx
import pytest
from dwave.embedding import verify_embedding

from qkanc.base.errors import InputError
from qkanc.solvers.dwave import cliques
from qkanc.solvers.dwave.declarations import Hybrid, Qpu, QpuSim
from qkanc.solvers.dwave.device import Device, ideal_graph
from qkanc.solvers.dwave.embedding import Embedder
from tests.dwave.fake_service import REGIONS
from tests.dwave.fake_solvers import FakeQpu, qpu_properties
from tests.solvers.problems import dense, ground, solve

EUROPE = REGIONS[1]


def dead_couplers(device):
    ideal = ideal_graph(device.family, device.shape).subgraph(device.graph)
    return ideal.number_of_edges() - len(device.couplers)


def test_the_default_chip_is_a_pegasus_with_dead_couplers(fake):
    for sampler in (Qpu(), QpuSim(topology="pegasus")):
        with sampler.connect() as connection:
            assert (connection.device.family, dead_couplers(connection.device)) == ("pegasus", 17)
    assert len(fake.solvers["fake_pegasus"].qubits) == 5627


def test_cliques_avoid_dead_couplers_and_one_search_serves_many_sizes(tmp_path, monkeypatch):
    monkeypatch.setenv("QKANC_CACHE", str(tmp_path))
    device, searched, search = Device.from_properties("", qpu_properties("pegasus")), [], {}
    for name in ("_ladder", "_ladder_in_a_process"):
        search[name] = getattr(cliques, name)
        monkeypatch.setattr(
            cliques, name, lambda g, name=name: searched.append((name, len(g))) or search[name](g)
        )
    for size, longest in [(65, 7), (62, 7), (150, 15), (140, 14)]:
        (chains,) = Embedder(device).cliques(size, 1)
        verify_embedding(dict(enumerate(chains)), networkx.complete_graph(size), device.graph)
        assert max(map(len, chains)) <= longest
    assert Embedder(device).cliques(181, 1) == []
    (_, patch), whole = searched
    assert patch < 2000 and whole == ("_ladder_in_a_process", 5627)  # where Ctrl-C can stop it


@pytest.mark.parametrize("shape", [("chimera", (8, 8, 4)), ("zephyr", (3, 2)), ("pegasus", (4,))])
def test_small_lattices_of_each_family_take_their_largest_clique(shape):
    ideal = ideal_graph(*shape)
    topology = {"type": shape[0], "shape": shape[1]}
    properties = {"topology": topology, "qubits": list(ideal), "couplers": list(ideal.edges)}
    embedder = Embedder(Device.from_properties("", properties))
    size = {"chimera": 32, "zephyr": 20, "pegasus": 36}[shape[0]]
    for chains in [*embedder.cliques(size, 1), *embedder.cliques(8, 2)]:
        verify_embedding(dict(enumerate(chains)), list(combinations(range(len(chains)), 2)), ideal)
    assert (len(embedder.cliques(size, 1)), len(embedder.cliques(8, 2))) == (1, 2)


@pytest.fixture
def in_europe(fake, monkeypatch):
    monkeypatch.delenv("DWAVE_API_ENDPOINT")
    monkeypatch.setenv("DWAVE_API_REGION", EUROPE)


def test_a_job_stays_in_its_region_after_a_fault_and_the_list_is_cached(fake, in_europe):
    fake.inject("GET regions", 503, times=1)
    solve(Qpu(5), dense(4))
    fake.inject("GET regions", 503)
    solve(Hybrid(), dense(4))
    asked = list(zip(fake.requests, fake.regions, strict=True))
    assert asked[:2] == [("GET regions/", None)] * 2
    assert {region for _, region in asked[2:]} == {EUROPE} and len(fake.jobs) == 2


@pytest.mark.parametrize("fault", [503, "drop", "hang"])
def test_with_no_list_of_regions_nothing_is_sent_anywhere(fake, in_europe, failure, fault):
    fake.inject("GET regions", fault)
    assert f"`{EUROPE}` cannot be looked up" in failure(Qpu())
    assert set(fake.requests) == {"GET regions/"}


def test_a_mistyped_region_or_profile_is_answered_with_the_right_ones(
    fake, in_europe, monkeypatch, tmp_path
):
    monkeypatch.setenv("DWAVE_API_REGION", "europe")
    with pytest.raises(InputError, match=r"no region `europe`\n.*`na-west-1`, `eu-central-1`"):
        solve(Qpu(), dense(4))
    with (tmp_path / "dwave.conf").open("a") as file:
        file.write("[lab]\n[home]\n")
    with pytest.raises(InputError, match=r"no profile `labs`\n.*`lab`, `home`"):
        solve(Qpu(profile="labs"), dense(4))
    monkeypatch.setenv("DWAVE_PROFILE", "hom")
    with pytest.raises(InputError, match="no profile `hom`"):
        solve(Qpu(), dense(4))


def test_a_job_that_has_expired_is_sent_again(fake, failure):
    fake.holding, fake.cancellable = True, False
    failure(Qpu(10, timeout=1))
    fake.heal()
    fake.kept = 1
    solve(Qpu(10), dense(3))
    (samples,), usage = solve(Qpu(10), dense(4))
    assert samples.first.energy == pytest.approx(ground(dense(4)))
    assert (len(fake.jobs), usage["reused_jobs"]) == (3, 0)


def test_an_expired_job_of_a_bundle_says_so_and_can_be_sent_again(command, fake):
    command("compile", "--emit", "job", "--solver", "qpu(5)", "--set", "rows=2000")
    command("job", "submit")
    fake.kept = 0
    assert "expired" in command("job", "status")
    assert "last 1,000 jobs" in command("job", "fetch", status=1)
    assert command("job", "submit", "--json")["jobs"][0]["status"] == "SUBMITTED"
    fake.kept = 1
    command("job", "fetch")
    assert Path("model.qkm").exists()


def test_a_job_that_finishes_as_it_is_cancelled_does_not_spare_the_others(command, fake):
    command("compile", "--emit", "job", "--solver", "qpu(6, gauges = 3)", "--set", "rows=2000")
    fake.holding = True
    command("job", "submit")
    first = next(iter(fake.jobs.values()))
    fake.before_cancelling = lambda job: first.update(status="COMPLETED")
    jobs = command("job", "cancel", "--json")["jobs"]
    assert [job["status"] for job in jobs] == ["COMPLETED", "CANCELLED", "CANCELLED"]


def test_a_refused_submission_gives_the_services_reason(fake, failure, tmp_path):
    with Qpu().connect() as connection:
        fake.solvers["fake_pegasus"].properties["num_reads_range"] = [1, 50]
        with pytest.raises(Exception, match="D-Wave refused the job: num_reads is out of range"):
            connection.sample([dense(4)], 0)
    assert not list((tmp_path / "journal").glob("*.json"))


def test_an_advantage2_chip_is_budgeted_for_its_longer_programming(fake):
    fake.solvers = {"fake_zephyr": FakeQpu("zephyr")}
    with Qpu(1, seconds=0.1).connect() as connection:
        while connection.jobs_left:
            connection.sample([dense(4)], connection.jobs_left)
    assert len(fake.charged) == 2 and min(fake.charged) > 0.0336
