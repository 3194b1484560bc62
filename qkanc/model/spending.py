"""What a network spends of its budget, and how it is kept within it when it gains points."""

from dataclasses import replace

from qkanc.encodings import Binary
from qkanc.language.budget import Budget
from qkanc.lowering.size import bqm_variables
from qkanc.network.network import Network
from qkanc.network.wiring import wire


def spent(network: Network, budget: Budget) -> int:
    """The network's size, in the budget's unit."""
    if budget.is_packed:
        from qkanc.packing.layout import most_bytes

        return most_bytes(network)
    wiring = network.wiring
    return bqm_variables(wiring) if budget.needs_exact_bqm else wiring.bit_count


def trimmed(network: Network, budget: Budget | None) -> Network:
    """The network, with a bit taken off its finest budgeted curve until it fits, if it can."""
    while budget and spent(network, budget) > budget.limit:
        edges = list(network.wiring.edges)
        depths = [len(e.encoding.weights) * (e.is_budgeted and not e.is_off) for e in edges]
        if (most := max(depths)) <= 1:
            break
        finest = depths.index(most)
        edges[finest] = replace(edges[finest], encoding=Binary(most - 1))
        network = replace(network, wiring=wire(network.wiring.widths, tuple(edges)))
    return network


def excess(network: Network, budget: Budget | None) -> str | None:
    """How the network exceeds the budget, or None."""
    if budget is None or (size := spent(network, budget)) <= budget.limit:
        return None
    allowed = f"`{budget}` allows {budget.limit:,}"
    return f"the model would take at least {size:,} {budget.unit}, and {allowed}"
