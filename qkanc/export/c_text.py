"""How a C file, a function and an enum are laid out."""

from collections.abc import Iterable, Sequence

from qkanc.export.source_text import indented, listed
from qkanc.network.network import Network


def c_file(blocks: Iterable[str]) -> str:
    """The blocks, and the ends of the two guards that they open."""
    return "\n\n".join(block.strip("\n") for block in [*blocks, "#endif\n#endif"]) + "\n"


def c_function(head: str, lines: Iterable[str]) -> str:
    return f"{head}\n{{\n{indented(lines)}\n}}"


def c_counts(network: Network) -> str:
    """The enum of the sizes of `in` and `out`, with `@` for the model's name."""
    counts = {"INPUTS": len(network.given_names), "OUTPUTS": len(network.target.names)}
    counts |= {"CLASSES": len(network.target.labels)} if network.target.labels else {}
    return listed("enum { ", (f"@_{key} = {n}" for key, n in counts.items()), " };")


def c_enum(comment: str, members: Sequence[tuple[str, int, str]]) -> str:
    """Each member has a name, a value and a note."""
    lines = [f"{name} = {value}," for name, value, _ in members]
    width = max(map(len, lines))
    noted = (f"{line:{width}} // {own[2]}" for line, own in zip(lines, members, strict=True))
    return f"// {comment}\nenum {{\n{indented(noted)}\n}};"
