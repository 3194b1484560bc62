"""The description in an older `.qkm` file, as the present format would have it."""

from typing import Any

FORMAT = 2


def migrated(description: dict[str, Any]) -> dict[str, Any]:
    """Changes the description in place. It is checked afterwards, like any other."""
    if description["format"] == 1:
        _from_1(description)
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
