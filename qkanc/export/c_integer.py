"""A trained model as one C99 file of 32-bit integers, for a chip with no floating point."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any

import numpy as np

from qkanc.base.days import iso_of_days
from qkanc.data import Table as Rows
from qkanc.export import c_integer_templates as templates
from qkanc.export import c_names, c_templates
from qkanc.export.c_integer_outputs import Output
from qkanc.export.c_text import c_counts, c_enum, c_file, c_function
from qkanc.export.integer_model import IntegerModel, integer_model
from qkanc.export.source_text import LINE_WIDTH, listed
from qkanc.model.fitted import Fitted
from qkanc.network.network import spell
from qkanc.packing.polynomials import exponential, logarithm
from qkanc.packing.sources import Kind
from qkanc.packing.splines import FINER_BITS, Family

_FEW_STEPS = 100
_BY_ENUM = ", one of its categories below"
_SCORES = "A score for each class, by its enum; with two classes, one score, for the second"


@dataclass(frozen=True, eq=False)
class IntegerC:
    """The integer C of a model, and what it promises.

    `scales` has each input's, in the order of `in`; a class that is given by index has None.
    `outputs` has each output's scale and worst error. For a classifier they are those of its
    probabilities or scores, and its label is `predict`'s unless that wins by less than `margin`.
    The errors hold while each input in `reaches` is between its two ends.
    """

    source: str = field(repr=False)
    table_bytes: int
    scales: dict[str, float | None]
    outputs: dict[str, Output]
    margin: float | None
    reaches: dict[str, tuple[float, float]]
    lines: list[str] = field(repr=False)
    _model: IntegerModel = field(repr=False)
    _read: Callable[[Any], Rows] = field(repr=False)

    def encode(self, data: Any) -> np.ndarray:
        """The `in` for each of these rows, as 32-bit integers."""
        return self._model.cells(self._read(data))

    def as_json(self) -> dict[str, Any]:
        outputs = {
            name: vars(each) | {"limit": each.limit if each.relative_error else None}
            for name, each in self.outputs.items()
        }
        facts = {"table_bytes": self.table_bytes, "scales": self.scales, "outputs": outputs}
        return facts | {"margin": self.margin, "reaches": self.reaches}


def integer_c(
    fitted: Fitted, name: str, scales: Mapping[str, float], read: Callable[[Any], Rows]
) -> IntegerC:
    """`read` gives the input columns of any table."""
    c_names.require_name(name)
    model, target = integer_model(fitted, scales), fitted.network.target
    writer = _Writer(model, name, fitted.recipe.loss.gives_probabilities)
    return IntegerC(
        c_file([*writer.declarations(), *writer.definitions()]),
        model.table.byte_count,
        model.scales,
        dict(zip(target.names, model.ending.outputs, strict=True)),
        model.ending.margin if target.labels else None,
        model.reaches,
        list(writer.promises(lambda text: f"`{text}`")),
        model,
        read,
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.6g}"


class _Writer:
    def __init__(self, model: IntegerModel, name: str, has_probabilities: bool) -> None:
        self.model, self.name, self.target = model, name, model.network.target
        self.columns = {each.name: each for each in model.network.inputs}
        self.for_classes = "probabilities" if has_probabilities else "scores"
        classes = {name: self.columns[name].categories for name, s in model.scales.items() if not s}
        self.categories = {
            ("level", column, spell(category)): index
            for column, own in (classes | {self.target.names[0]: self.target.labels}).items()
            for index, category in enumerate(own)
        }
        wanted = {("in", each, ""): ("in", each) for each in model.scales}
        wanted |= {("out", each, ""): ("out", each) for each in self.target.names}
        words = c_names.identifiers(wanted | {key: key[1:] for key in self.categories}, ())
        self.enums = {key: f"{name}_{word}" for key, word in words.items()}

    def fill(self, template: str, features: Iterable[str] = (), **words: object) -> str:
        text = templates.filled(template, set(features), self.model.table, **words)
        return text.replace("@", self.name)

    def promises(self, quoted: Callable[[str], str]) -> Iterator[str]:
        """The size and the worst errors, in sentences."""
        ending, inputs = self.model.ending, "For every input"
        yield f"The table takes {self.model.table.byte_count:,} bytes."
        for name, column in self.columns.items():
            ends = np.multiply([column.low, column.high], self.model.scales[name] or 1)
            if 0 < np.ptp(ends) < _FEW_STEPS and (ends.round(6) % 1).any():
                yield (
                    f"At its scale, {quoted(name)} has under {_FEW_STEPS} steps, so rounding it "
                    "loses much. Raise the scale, or subtract an offset from it before training."
                )
        for name, reach in self.model.reaches.items():
            inputs, is_date = "Up to there", self.columns[name].kind == "date"
            low, high = map(iso_of_days if is_date else "{:.6g}".format, reach)
            yield f"The trend in {quoted(name)} goes from {low} to {high}, and stops."
        for name, output in zip(self.target.names, ending.outputs, strict=True):
            what = f"each of the {self.for_classes}" if self.target.labels else quoted(name)
            share = f"{100 * output.relative_error:.2g}% plus " * bool(output.relative_error)
            limit = f", or stops at {output.limit:.6g}" * bool(output.relative_error)
            yield (
                f"{inputs}, {what} is within {share}{output.error:g} of `predict`'s{limit}. "
                f"It is returned times {_number(output.scale)}."
            )
        if self.target.labels:
            unit = " in log odds" * (self.for_classes == "probabilities")
            yield f"The label is `predict`'s, unless that wins by under {ending.margin:g}{unit}."

    def _about(self, name: str) -> str:
        column, scale = self.columns.get(name), self.model.scales[name]
        times = "" if scale in (None, 1) else f" times {_number(scale or 1)}"
        if column is None:
            return f"{c_names.string(name)}{times}, the exposure. At 0 or less the output is 0"
        if not scale:
            return c_names.string(name) + _BY_ENUM
        if column.categories:
            codes = ", ".join(str(round(float(each) * scale)) for each in column.categories)
            return f"{c_names.string(name)}{times}, one of {codes}"
        days = " in days since 30 December 1899" * (column.kind == "date")
        ends = " to ".join(str(round(each * scale)) for each in (column.low, column.high))
        return f"{c_names.string(name)}{days}{times}, trained from {ends}"

    def declarations(self) -> Iterator[str]:
        target, scales = self.target, self.model.scales
        # A line is never broken inside an escape, so that none ends in a backslash.
        options: Any = {"break_long_words": False, "break_on_hyphens": False}
        wrapped = (wrap(each, LINE_WIDTH - 3, **options) for each in self.promises(c_names.string))
        notes = (f"// {line}" + " //" * line.endswith("\\") for own in wrapped for line in own)
        yield "\n".join([self.fill(templates.OPENING), *notes])
        yield self.fill("#ifndef @_INCLUDED\n#define @_INCLUDED\n\n#include <stdint.h>")
        yield self.fill(f"#define @_EMPTY INT32_MIN\n{c_counts(self.model.network)}")
        places = [(self.enums["in", e, ""], at, self._about(e)) for at, e in enumerate(scales)]
        for at, (each, own) in enumerate(zip(target.names, self.model.ending.outputs, strict=True)):
            what = _BY_ENUM if target.labels else f" times {_number(own.scale)}"
            places.append((self.enums["out", each, ""], at, c_names.string(each) + what))
        yield c_enum("Places in `in` and in `out`.", places)
        if self.categories:
            members = [(self.enums[e], k, c_names.string(e[2])) for e, k in self.categories.items()]
            yield c_enum("Categories. A later model may number them differently.", members)
        yield c_templates.BEFORE_PROTOTYPES
        what = "The label's enum" if target.labels else "Each output's value, times its scale"
        yield self.fill(f"// {what}.\n{_head('predict')};")
        if target.labels:
            what = "For each class, by its enum" if self.for_classes != "scores" else _SCORES
            yield self.fill(f"// {what}.\n{_head(self.for_classes)};")
        yield self.fill(c_templates.AFTER_PROTOTYPES)

    def definitions(self) -> Iterator[str]:
        model, table, ending = self.model, self.model.table, self.model.ending
        features = ending.features | {kind.name.lower() for kind in model.kinds}
        features |= {"log2"} if Kind.LOG in model.kinds else set()
        features |= {"fence"} if table.most("has_fence") else set()
        features.add("class" if Kind.CLASS in model.kinds else "numbers")
        features.add("bent" if table.most("degree") > 1 else "straight")
        features.add("deep" if len(model.layers) > 1 else "shallow")
        features.add("two" if self.target.width == 1 else "many")
        hidden = [len(each.heights) for each in model.layers[:-1]]
        words: dict[str, object] = {each.name: int(each) for each in (*Kind, *Family)}
        words |= {"DEPTH": len(model.layers), "WIDEST": max([*hidden, 1]), "FINER": FINER_BITS}
        words |= {"BUFFERS": min(len(hidden), 2), "LONGEST": max(table.most("degree"), 1) + 1}
        words |= {"WIDTH": self.target.width, **ending.words}
        if "log2" in features:
            words["LOGARITHM"] = templates.horner(logarithm().coefficients)
        if "exp2" in features:
            words["EXPONENTIAL"] = templates.horner(exponential().coefficients)
        opening = self.fill("static const uint16_t @_table[] = {")
        yield listed(opening, map("0x{:04x}".format, table.words().tolist()), "};")
        code = [templates.READING, templates.SOURCES, templates.NODES]
        if not self.target.labels:
            code.append(c_function(_head("predict"), ["@_nodes(in, out);", *ending.lines]))
        elif self.for_classes == "scores":
            code += [templates.LABEL, c_function(_head("scores"), ["@_nodes(in, out);"])]
        else:
            code += [templates.LABEL, templates.PROBABILITIES]
        yield from (self.fill(each, features, **words) for each in code)


def _head(function: str) -> str:
    return f"void @_{function}(const int32_t *in, int32_t *out)"
