"""The layers that were chosen, and what fewer would cost: in words, and as JSON."""

from typing import Any

from qkanc.losses import Loss
from qkanc.model.choice import Choice


def _name(nodes: int) -> str:
    return f"{nodes} hidden nodes" if nodes else "one layer"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def choice_lines(choice: Choice | None, loss: Loss) -> list[str]:
    """Sentences on the choice. The last ends in the layers, as they are to be pasted."""
    if choice is None:
        return []
    said = f"Chosen: {_name(choice.nodes)}"
    if choice.error is None:
        said += ", since a table of this size allows no trial of hidden nodes."
    else:
        said += f", with a held-out {loss.measure} of {_figure(choice.error)}. "
        if choice.smaller and choice.cost is not None:
            nodes, error = choice.smaller
            more = f"{choice.cost:,.1%} more, at {_figure(error)}"
            said += f"The next smaller network, {_name(nodes)}, would err {more}."
        else:
            said += "Hidden nodes did not do clearly better."
    return [said, f"To keep these layers, write in the `model` block: {choice.layers}"]


def choice_json(choice: Choice | None, loss: Loss) -> dict[str, Any] | None:
    if choice is None:
        return None
    tried = {nodes: {"nodes": nodes, "error": error} for nodes, error in choice.errors}
    return {
        "nodes": choice.nodes,
        "layers": choice.layers,
        "measure": loss.measure,
        "error": choice.error,
        "smaller": choice.smaller and tried[choice.smaller[0]] | {"cost": choice.cost},
        "tried": list(tried.values()),
    }
