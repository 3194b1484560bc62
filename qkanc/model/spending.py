"""What a network spends of its budget, and how it is kept within it when it gains points."""

from dataclasses import replace

from qkanc.encodings import Binary
from qkanc.language.budget import Budget
from qkanc.lowering.size import bqm_variables
from qkanc.network.network import Network
from qkanc.network.wiring import Wiring, wire


def spent(wiring: Wiring, budget: Budget) -> int:
    return bqm_variables(wiring) if budget.needs_exact_bqm else wiring.bit_count


def trimmed(network: Network, budget: Budget | None) -> Network:
    """The network, with a bit taken off its finest budgeted curve until it fits, if it can."""
    wiring = network.wiring
    while budget and spent(wiring, budget) > budget.limit:
        edges = list(wiring.edges)
        depths = [len(e.encoding.weights) * (e.is_budgeted and not e.is_off) for e in edges]
        if (most := max(depths)) <= 1:
            break
        finest = depths.index(most)
        edges[finest] = replace(edges[finest], encoding=Binary(most - 1))
        wiring = wire(wiring.widths, tuple(edges))
    return replace(network, wiring=wiring)


def excess(network: Network, budget: Budget | None) -> str | None:
    """How the network exceeds the budget, or None."""
    if budget is None or (size := spent(network.wiring, budget)) <= budget.limit:
        return None
    allowed = f"`{budget}` allows {budget.limit:,}"
    return f"the model would take at least {size:,} {budget.unit}, and {allowed}"
