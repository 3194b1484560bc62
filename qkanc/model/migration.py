"""Upgrades older `.qkm` files to the present format."""

from io import BytesIO
from typing import Any

import numpy as np

FORMAT = 2


def migrated(description: dict[str, Any], members: dict[str, bytes]) -> dict[str, Any]:
    """Upgrade the description and the members in place. The caller validates them afterwards."""
    if description["format"] == 1:
        _from_1(description)
        for name in members:
            if name.endswith("/removed.npy"):  # format 1 had no row counts for removed batches
                fingerprints = np.load(BytesIO(members[name]), allow_pickle=False)
                np.save(buffer := BytesIO(), np.stack([fingerprints, 0 * fingerprints]))
                members[name] = buffer.getvalue()
    return description


def _from_1(description: dict[str, Any]) -> None:
    network, recipe = description["network"], description["recipe"]
    for column in network["inputs"]:
        column["categories"] = column.pop("levels")
    for edge in network["edges"]:
        if edge["curve"]["name"] == "levels":
            edge["curve"]["name"] = "categories"
    recipe["late_categories"] = recipe.pop("late_levels", {})
    recipe["loss"] = next(term["kind"] for term in recipe["terms"] if term["set"])
    columns = recipe.pop("table_columns")
    recipe["schema"] = {"columns": columns, "formats": {}, "comments": None, "empty": []}
    recipe["schema"]["as_format_1"] = True
    stages = [name for name, _ in description["outcome"]["stages"]]
    recipe["has_updates"] = "new statistics" in stages or "saved model" in stages
    for statistics in description["statistics"].values():
        statistics["tally"]["filled"] = statistics["tally"]["empty"]
        if batches := statistics["batches"]:
            batches["gone"] = None if batches["removed"] else 0
