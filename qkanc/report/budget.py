"""How a budget was spent: in words, and as JSON."""

from typing import Any

from qkanc.curves import Categories
from qkanc.language.budget import Budget
from qkanc.model.spending import spent
from qkanc.network.network import Network
from qkanc.network.wiring import Edge


def budget_lines(network: Network, budget: Budget | None) -> list[str]:
    if budget is None:
        return []
    wiring = network.wiring
    in_use = sum(not edge.is_off for edge in wiring.edges)
    limit = f" allows {budget.limit:,} {budget.unit}" if budget.needs_exact_bqm else ""
    went = f"{wiring.bit_count:,} bits went to {in_use:,} of the {len(wiring.edges):,} curves"
    if budget.is_packed:
        went += f", and the integer C's table takes at most {spent(network, budget):,} bytes"
    return [f"Budget {budget}{limit}: {went}."]


def budget_json(network: Network, budget: Budget | None) -> dict[str, Any] | None:
    if budget is None:
        return None

    def curve(edge: Edge) -> dict[str, Any]:
        is_scaled = not edge.layer and not isinstance(edge.curve, Categories)
        return dict(zip(("from", "to"), network.ends(edge), strict=True)) | {
            "scale": network.channels[edge.source].scaling.kind if is_scaled else None,
            "curve": str(edge.curve),
            "encoding": str(edge.encoding),
            "points": edge.curve.size,
            "bits": edge.bit_count,
        }

    return {
        "declared": str(budget),
        "limit": budget.limit,
        "bits": network.wiring.bit_count,
        **({"bytes": spent(network, budget)} if budget.is_packed else {}),
        "curves": [curve(edge) for edge in network.wiring.edges if not edge.is_off],
    }
