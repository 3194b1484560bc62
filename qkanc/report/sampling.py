"""What a sampler cost and how well it did, and how a BQM would fit a chip."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table

from qkanc.report.terminal import table

_CAUSES = {
    "model": "the continuous fit: other curves or a wider network may lower it",
    "lattice": "what the classical solver loses to rounding: more bits may lower it",
    "sampler": "what this run lost beside the classical solver",
}


def sampling_tables(solver: str, usage: Mapping[str, Any]) -> list[Table]:
    """Tables of a sampler's cost and of the sources of error; none if no sampler was used."""
    if "jobs" not in usage:
        return []
    parts = [(part, amount, _CAUSES[part]) for part, amount in usage["error"].items()]
    return [
        table(f"Sampling on {solver}", [], _sampling_rows(usage)),
        table("Where the error comes from", ["part", "objective", ""], parts),
    ]


def _sampling_rows(usage: Mapping[str, Any]) -> list[tuple[str, object]]:
    jobs = f"{usage['jobs']:,} of at most {usage['job_budget']:,}"
    if reused := usage.get("reused_jobs"):
        jobs += f"; {reused:,} paid for in an earlier run (another seed gets fresh answers)"
    rows: list[tuple[str, object]] = [("jobs", jobs), ("reads", usage["reads"])]
    if "control" in usage:
        own, control = sum(usage["error"].values()), usage["control"]
        verdict = ", so the sampler added nothing" * (control <= own * (1 + 1e-6))
        rows.append(("objective", f"{own:.6g}"))
        rows.append(
            ("control", f"{control:.6g} by `random`, with the same jobs and reads{verdict}")
        )
    if proof := usage.get("proof"):
        claim = (
            "no levels on these ranges are better, to one part in a million"
            if proof["is_proven"]
            else f"none: the lower bound is {proof['lower_bound']:.6g}, "
            f"a gap of {100 * proof['gap']:.3g}%"
        )
        rows += [
            ("proof", claim),
            ("nodes", f"{proof['nodes']:,} of at most {proof['node_limit']:,}"),
        ]
    if "charged_seconds" in usage:
        spent = f"{usage['charged_seconds']:.3f} s of at most {usage['seconds_budget']:g} s"
        rows.append((usage["charged_for"], spent))
    wall = f"{usage['wall_seconds']:.3f} s" + ", when recorded" * ("replayed" in usage)
    if "embedding_seconds" in usage:
        wall += f", with {usage['embedding_seconds']:.3f} s of embedding"
    rows.append(("wall time", wall))
    if "chain_break_fraction" in usage:
        chains = f"{usage['physical_qubits']:,}, in chains of up to {usage['longest_chain']}"
        breaks = f"{usage['chain_break_fraction']:.1%}"
        if "direct_chain_break_fraction" in usage:
            breaks += f" ({usage['direct_chain_break_fraction']:.1%} in the direct BQM)"
        rows += [("most qubits", chains), ("broken chains", breaks)]
    if "broken_product_fraction" in usage:
        share = f"in {usage['broken_product_fraction']:.0%} of the direct BQM's reads, all rescored"
        rows.append(("broken products", share))
    return rows


def fit_table(fit: Mapping[str, Any]) -> Table:
    """A table of how a BQM fits a chip. `fit` holds the fields of a `ChipFit`."""
    title = f"On a {fit['topology'].capitalize()} chip with all {fit['available_qubits']:,} qubits"
    rows: list[tuple[str, object]] = [("this BQM", "fits" if fit["fits"] else "does not fit")]
    if fit["fits"]:
        precision = (
            f"{fit['precision_bits']:.1f} bits, where a chip holds about {fit['device_bits']}; "
            f"{fit['below_noise']:.0%} of the couplers are lost in its noise"
        )
        if bits := fit["sufficient_bits"]:
            precision = (
                f"{bits} bits to keep the optimum within 5%, and {fit['precision_bits']:.1f} for "
                f"the smallest coupler, where a chip holds about {fit['device_bits']}"
            )
        rows += [
            ("physical qubits", fit["physical_qubits"]),
            ("longest chain", fit["longest_chain"]),
            ("precision needed", precision),
        ]
    windows = fit["windows"]
    stepwise = (
        f"up to {windows['side_by_side']} windows of {windows['variables']} variables a job, "
        f"in chains of up to {windows['longest_chain']}"
    )
    return table(title, [], [*rows, ("stepwise", stepwise)])
