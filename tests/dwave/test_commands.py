"""`qkanc run`, `compile` and `job` against the fake service."""

import shutil
import subprocess
import sys
from pathlib import Path

import dimod
import pytest

import qkanc

EXAMPLES = Path(__file__).parents[2] / "examples"
FEW_ROWS = ("--set", "rows=2000")


def statuses(report):
    return [job["status"] for job in report["jobs"]]


@pytest.mark.parametrize(
    ("name", "solver", "jobs"),
    [
        ("circle", "qpu(4, jobs = {})", 10),
        ("reg1", "qpu(4, jobs = {})", 10),
        ("sph", "qpu(4, jobs = {})", 10),
        ("moon", "hybrid(jobs = {})", 20),
        ("reg3b", "hybrid(jobs = {})", 10),
    ],
)
def test_the_papers_tasks_train(command, fake, name, solver, jobs):
    shutil.copy(EXAMPLES / f"{name}.qkan", "model.qkan")
    report = command("run", "--solver", solver.format(jobs), "--json", *FEW_ROWS)
    test = report["metrics"]["test"]
    assert (test["accuracy"] or test["r2"]) > 0.93
    assert report["sampling"]["jobs"] == len(fake.jobs) <= jobs


def test_the_report_shows_the_budget_the_costs_and_the_error_split(command):
    shown = command("run", "--solver", "qpu(5, jobs = 2)", *FEW_ROWS)
    for words in ("at most 2 jobs and 3 s", "QPU time", "of embedding", "broken chains", "sampler"):
        assert words in shown


def test_a_later_failure_keeps_the_model_and_the_next_run_carries_on(command, fake):
    words = ("run", "--solver", "qpu(5, jobs = 5)", *FEW_ROWS)
    fake.failing_from = 3
    assert "best model so far is kept" in command(*words, status=1)
    assert qkanc.load("model.qkm").objective.value > 0
    fake.heal()
    assert command(*words, "--json")["sampling"]["reused_jobs"] == 3
    assert len(fake.charged) == 5


def test_a_run_that_got_no_answer_saves_nothing(command, fake):
    fake.failing_from = 0
    words = ("run", "--solver", "qpu", "--strategy", "stepwise", *FEW_ROWS)
    assert "Calibration lost" in command(*words, status=1)
    assert not Path("model.qkm").exists()


def test_a_recorded_run_replays_with_no_service(command, fake):
    words = ("run", "--solver", "qpu(5, jobs = 3)", "--json", *FEW_ROWS)
    first = command(*words, "--record", "run.jsonl")
    fake.requests.clear()
    assert command(*words, "--replay", "run.jsonl")["metrics"] == first["metrics"]
    assert not fake.requests


@pytest.mark.parametrize("solver", ["qpu(20, gauges = 2)", "hybrid"])
def test_a_job_is_submitted_in_one_process_and_fetched_in_another(command, fake, solver):
    bundle = command("compile", "--emit", "job", "--solver", solver, "--json", *FEW_ROWS)["job"]
    problem = qkanc.compile("model.qkan", params={"rows": 2000})
    Path("model.qkan").unlink()
    fake.holding = True
    entry = "import sys, qkanc.cli.main as cli; sys.exit(cli.main())"
    subprocess.run([sys.executable, "-c", entry, "job", "submit"], check=True, capture_output=True)
    sent = len(fake.jobs)
    assert statuses(command("job", "submit", "--json")) == ["ALREADY_SUBMITTED"] * sent
    assert statuses(command("job", "status", bundle, "--json")) == ["PENDING"] * sent
    assert "stays in the queue" in command("job", "fetch", "--timeout", "0.3", status=1)

    fake.heal()
    fake.solvers.clear()  # an answer outlives the graph that it was computed on
    report = command("job", "fetch", "--json")
    model = qkanc.load(report["model"])
    assert report["objective"]["value"] == pytest.approx(problem.bqm.energy(problem.encode(model)))
    assert report["sampling"]["charged_seconds"] == pytest.approx(sum(fake.charged))
    fake.requests.clear()
    assert "Saved again.qkm" in command("job", "fetch", "-o", "again.qkm")
    assert not fake.requests and len(fake.jobs) == sent


def test_a_cancelled_job_can_be_sent_again_but_not_compiled_over(command, fake):
    compiling = ("compile", "--emit", "job", "--solver", "qpu(5)", *FEW_ROWS)
    command(*compiling)
    assert "not been submitted" in command("job", "fetch", status=2)
    assert "no jobs to submit" in command("job", "submit", "--solver", "qpu_sim", status=2)
    fake.holding = True
    command("job", "submit")
    assert "would lose its answer" in command(*compiling, status=2)
    assert statuses(command("job", "cancel", "--json")) == ["CANCELLED"]
    assert "was cancelled" in command("job", "fetch", status=1)
    fake.heal()
    command("job", "submit")
    assert "Saved model.qkm" in command("job", "fetch")


def test_chosen_layers_go_through_a_job(command):
    source = Path("model.qkan").read_text().partition("model sph")[0]
    Path("model.qkan").write_text(source + "model { outputs z }")
    command("compile", "--emit", "job", "--strategy", "stepwise", "--set", "rows=200")
    command("job", "submit")
    report = command("job", "fetch", "--json")
    assert report["choice"]["tried"]


def test_a_model_with_no_exact_bqm_sends_its_first_window(command):
    source = Path("model.qkan").read_text().partition("model sph")[0]
    Path("model.qkan").write_text(source + "model { outputs z; layer * -> 2; layer 2 -> 1 }")
    report = command("compile", "--emit", "job", "--json", *FEW_ROWS)
    assert not report["exact"] and report["variables"]["total"] <= 16
    command("job", "submit")
    stages = command("job", "fetch", "-o", "model.qkm", "--json")["stages"]
    assert stages[-1]["name"].startswith("one window")
    assert stages[-1]["objective"] <= stages[-2]["objective"]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("job.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "upgrade"),
        ("job.json", lambda data: data[:20], "not a whole job"),
        ("problem.bqm", lambda data: data[:200], "not a whole job"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(command, fake, name, spoil, message):
    path = Path(command("compile", "--emit", "job", "--json", *FEW_ROWS)["job"], name)
    path.write_bytes(spoil(path.read_bytes()))
    assert message in command("job", "submit", status=2)
    assert not fake.requests


def test_the_topology_fit_needs_no_account(command, fake):
    report = command("compile", "--topology", "zephyr", "--json", *FEW_ROWS)
    with open(report["bqm"], "rb") as file:
        size = dimod.BinaryQuadraticModel.from_file(file).num_variables
    fit = report["topology"]
    assert size < fit["physical_qubits"] <= size * fit["longest_chain"]
    assert fit["precision_bits"] > fit["device_bits"] and not fake.requests
    assert "longest chain" in command("compile", "--topology", "zephyr", *FEW_ROWS)


def test_a_bqm_too_large_for_the_chip_goes_as_a_window_when_the_hint_is_followed(command):
    Path("model.qkan").write_text(
        "data { train = sample(500) { x ~ uniform(0, 6); y = sin(x) } }\n"
        "model { outputs y; layer 1 -> 1 { curve = bezier(11); encoding = binary(20) } }"
    )
    assert "240 variables does not fit" in command("compile", "--emit", "job", "-o", "whole")
    assert "not fit" not in command("compile", "--emit", "job", "--solver", "hybrid", "-o", "leap")
    random = "--strategy", "stepwise(start = random)"
    assert "would train nothing" in command("compile", "--emit", "job", *random, status=2)
    assert "strategy = stepwise" in command("job", "submit", "whole/model.job", status=2)
    words = "--strategy", "stepwise", "--solver", "qpu(5)", "--json"
    assert command("compile", "--emit", "job", *words)["fits_chip"]
    command("job", "submit")
    assert command("job", "fetch", "--json")["metrics"]["train"]["r2"] > 0.99


def test_an_update_that_ends_early_says_that_its_rows_are_saved(command, fake):
    command("run", *FEW_ROWS)
    fake.failing_from = 1
    words = ("update", "model.qkm", "--decay", "0.5", "--solver", "hybrid(jobs = 3)")
    assert "changes to the rows are saved" in command(*words, status=1)


def test_a_sweep_states_what_all_its_points_may_spend(command):
    words = "--solver", "qpu(2, jobs = 1)", "--set", "rows=200,300", "--threads", "1"
    assert "may spend 2 jobs and 6 s of solver time in all" in command("sweep", *words)


def test_a_run_that_failed_midway_is_no_result_of_a_comparison(command, fake):
    fake.failing_from = 1
    words = "--solver", "qpu(2, jobs = 3)", "--optimisers", "none", "--seeds", "1", "--json"
    report = command("compare", *words, "--no-retraining", *FEW_ROWS)
    assert not any("qpu" in each["method"] for each in report["methods"])
    assert "Calibration lost" in report["notes"][0]


def test_a_bundle_of_format_1_is_still_submitted_and_fetched(command, fake):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1.job", "old.job")
    fake.solvers["fake_hybrid"].reads = 1000
    command("job", "submit", "old.job")
    command("job", "fetch", "old.job")
    assert qkanc.load("old.qkm").predict({"x": [0.0, 0.5, 1.0]}) == pytest.approx([1, 2.25, 4])
    command("job", "submit", "old.job", "--solver", "qpu")
    # The name that format 1 gives a job with these options. Under another it would be paid twice.
    assert Path("old.job/sent/qpu-42a1dd4b-0.json").exists()
    assert command("job", "fetch", "old.job", "-o", "both.qkm", "--json")["sampling"]["jobs"] == 2
