"""The solvers behind the fake service. They enforce their limits, and anneal classically."""

import base64
from functools import cache

import dimod
import numpy as np
from dwave.cloud.solver import StructuredSolver
from dwave.cloud.testing import mocks
from dwave.samplers import SimulatedAnnealingSampler

from qkanc.solvers.dwave.device import model_properties
from qkanc.solvers.dwave.physical import Ising
from qkanc.solvers.dwave.simulator import anneal


class RejectedError(Exception):
    """The service would not do what was asked."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message):
    if not condition:
        raise RejectedError(message)


def packed(values, dtype):
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def unpacked(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


# Microseconds, from D-Wave's documentation of Advantage and Advantage2 systems.
PROGRAMMING_TIME = {"pegasus": 14_072.88, "zephyr": 33_600.0}
# This leaves Pegasus 5,627 qubits, as the default solver has.
DEAD = {"pegasus": 0.00193, "zephyr": 0.03}
PARAMETERS = ["num_reads", "annealing_time", "auto_scale", "anneal_schedule"]
PARAMETERS += ["initial_state", "reinitialize_state", "answer_mode"]


@cache
def qpu_properties(topology):
    timing = mocks.qpu_problem_timing_data("advantage")
    return model_properties(topology, DEAD[topology], dead_couplers=17) | {
        "category": "qpu",
        "supported_problem_types": ["ising", "qubo"],
        "num_reads_range": [1, 10_000],
        "annealing_time_range": [0.5, 2000.0],
        "problem_run_duration_range": [0.0, 1_000_000.0],
        "problem_timing_data": timing | {"typical_programming_time": PROGRAMMING_TIME[topology]},
        "max_anneal_schedule_points": 12,
        "parameters": dict.fromkeys(PARAMETERS, ""),
    }


class FakeQpu:
    """A full-size chip with dead qubits and couplers."""

    def __init__(self, topology="pegasus", noise=0.02):
        self.name, self.noise, self.status = f"fake_{topology}", noise, "ONLINE"
        self.identity = {"name": self.name, "version": {"graph_id": "01"}}
        self.properties = dict(qpu_properties(topology))
        self.qubits = np.array(self.properties["qubits"])
        self.couplers = np.searchsorted(self.qubits, self.properties["couplers"])
        self._timing = StructuredSolver(None, describe(self))

    def accept(self, job, uploads):
        """Check a submission, and return the function that solves it from a seed."""
        limits, parameters = self.properties, job["params"]
        require(job["type"] in ("ising", "qubo"), "unsupported problem type")
        require(set(parameters) <= set(limits["parameters"]), "unknown parameter")
        h, j = unpacked(job["data"]["lin"]), unpacked(job["data"]["quad"])
        require(len(h) == len(self.qubits), "lin does not match the working graph")
        active = ~np.isnan(h)
        couplers = (np.cumsum(active) - 1)[self.couplers[active[self.couplers].all(axis=1)]]
        require(len(j) == len(couplers), "quad does not match the active qubits")
        require(np.isfinite(h[active]).all() and np.isfinite(j).all(), "a bias is not finite")
        given = Ising(self.qubits[active], h[active], couplers, j)
        h = given.h
        if job["type"] == "qubo":
            h, j = h / 2 + np.bincount(couplers.ravel(), np.repeat(j, 2), len(h)) / 4, j / 4
        excess = self._excess(h, couplers, j)
        if parameters.get("auto_scale", True):
            h, j = h / (excess or 1), j / (excess or 1)
        else:
            require(excess <= 1, "a bias is out of range")

        reads, duration = parameters.get("num_reads", 1), self._duration(parameters, given.qubits)
        for name, value in ("num_reads", reads), ("annealing_time", duration):
            low, high = limits[f"{name}_range"]
            require(low <= value <= high, f"{name} is out of range")
        access = float(self._timing.estimate_qpu_access_time(len(h), **parameters))
        require(access <= limits["problem_run_duration_range"][1], "the problem would run too long")

        def solve(seed):
            samples = anneal(Ising(given.qubits, h, couplers, j), parameters, self.noise, seed)
            samples = samples.aggregate()
            up = samples.record.sample[:, np.argsort(list(samples.variables))] > 0
            values = up * 1.0 if job["type"] == "qubo" else up * 2.0 - 1
            energies = values @ given.h + np.prod(values[:, couplers], axis=2) @ given.j
            order = np.argsort(energies)
            return {
                "format": "qp",
                "num_variables": limits["num_qubits"],
                "active_variables": packed(given.qubits, "<i4"),
                "energies": packed(energies[order], "<f8"),
                "num_occurrences": packed(samples.record.num_occurrences[order], "<i4"),
                "solutions": packed(np.packbits(up[order], axis=1), "u1"),
                "timing": {"qpu_access_time": access},
            }, access / 1e6

        return solve

    def _duration(self, parameters, qubits):
        """Check the schedule and the initial state by the documented rules."""
        schedule, state = parameters.get("anneal_schedule"), parameters.get("initial_state")
        require(bool(state) == bool(schedule and schedule[0][1] == 1), "reverse needs both")
        if not schedule:
            return parameters.get("annealing_time", 20)
        require("annealing_time" not in parameters, "a schedule has its own time")
        require(2 <= len(schedule) <= self.properties["max_anneal_schedule_points"], "points")
        times, s = np.transpose(schedule)
        require(times[0] == 0 and (np.diff(times) > 0).all(), "time must increase from 0")
        require(s[0] in (0, 1) and s[-1] == 1 and s.min() >= 0 and s.max() <= 1, "bad s")
        require(s[0] == 1 or (np.diff(s) >= 0).all(), "a forward anneal turns back")
        steepest = np.abs(np.diff(s) / np.diff(times)).max()
        require(steepest <= 1 / self.properties["annealing_time_range"][0] + 1e-9, "too steep")
        if state:
            require(len(state) == self.properties["num_qubits"], "a state for every qubit")
            require(np.array_equal(np.flatnonzero(np.array(state) != 3), qubits), "bad state")
        return times[-1]

    def _excess(self, h, couplers, j):
        limits = self.properties
        # A qubit's two groups of couplers are held to their range together, which is simpler.
        total = limits.get("per_qubit_coupling_range") or limits["per_group_coupling_range"]
        checks = [
            (h, limits["h_range"]),
            (j, limits["extended_j_range"]),
            (np.bincount(couplers.ravel(), np.repeat(j, 2)), total),
        ]
        return max(max(v.min(initial=0) / lo, v.max(initial=0) / hi) for v, (lo, hi) in checks)


class FakeHybrid:
    """Takes an uploaded BQM, and gives one sample."""

    def __init__(self):
        self.name, self.status, self.reads = "fake_hybrid", "ONLINE", 3
        self.identity = {"name": self.name}
        self.properties = mocks.hybrid_bqm_solver_data(
            minimum_time_limit=[[1, 3.0], [1024, 3.0], [4096, 10.0], [10_000, 40.0]]
        )["properties"]

    def accept(self, job, uploads):
        limits = self.properties
        require(job["type"] == "bqm", "unsupported problem type")
        require(set(job["params"]) <= {"time_limit"}, "unknown parameter")
        upload = uploads.get(job["data"]["data"], {})
        require("data" in upload, "no such upload")
        bqm = dimod.BinaryQuadraticModel.from_file(upload["data"])
        require(len(bqm.variables) <= limits["maximum_number_of_variables"], "too many variables")
        least = np.interp(len(bqm.variables), *np.transpose(limits["minimum_time_limit"]))
        seconds = job["params"].get("time_limit", least)
        require(least <= seconds <= 3600 * limits["maximum_time_limit_hrs"], "bad time_limit")

        def solve(seed):
            best = (
                SimulatedAnnealingSampler()
                .sample(bqm, num_reads=self.reads, num_sweeps=300, seed=seed)
                .truncate(1)
            )
            best.info.clear()
            best.info.update(charge_time=int(seconds * 1e6), run_time=int(seconds * 1e6))
            return {"format": "bq", "data": best.to_serializable()}, seconds

        return solve


def describe(solver):
    return {
        "identity": solver.identity,
        "status": solver.status,
        "description": "a fake",
        "avg_load": 0.1,
        "properties": solver.properties,
    }
