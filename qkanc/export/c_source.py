"""A trained model as one C99 file that needs only libm, and allocates nothing."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from qkanc.base.days import UNIT
from qkanc.base.errors import InputError
from qkanc.curves import Curve
from qkanc.curves.expression import Expr, variable
from qkanc.data import Category
from qkanc.data.selection import LARGEST
from qkanc.export import c_names, c_templates
from qkanc.export.c_categories import look_up_source
from qkanc.export.c_tables import LayerTable, layer_tables
from qkanc.export.c_text import c_counts, c_enum, c_file, c_function
from qkanc.export.classes import chances, choice, values
from qkanc.export.source_text import Dialect, function_name, indented, listed, statements
from qkanc.model.fitted import Fitted
from qkanc.network.network import Input, Network, spell

_PRECISIONS = 'give "double", "float" or "int"'


def c_source(fitted: Fitted, name: str = "model", precision: str = "double") -> str:
    c_names.require_name(name)
    if precision not in ("double", "float"):
        raise InputError(f"the precision is {precision!r}", hint=_PRECISIONS)
    if precision == "float":
        _require_floats(fitted.network)
    writer = _CWriter(fitted, name, precision)
    return c_file([*writer.declarations(), *writer.definitions()])


def _require_floats(network: Network) -> None:
    """Refuse a class of numbers that a float would turn into other numbers, or into each other."""
    classes = {each.name: each.categories for each in network.inputs}
    for name, categories in (classes | {network.target.names[0]: network.target.labels}).items():
        with np.errstate(over="ignore"):
            floats = {own: float(np.float32(own)) for own in categories if not isinstance(own, str)}
        counts = Counter(floats.values())
        for own, rounded in floats.items():
            if counts[rounded] > 1 or (own % 1 == 0 and rounded != own):
                message = f"a float cannot hold the category {spell(own)} of `{name}`"
                raise InputError(message, hint="export it with `--precision double`")


def _unsigned(largest: int) -> str:
    return f"uint{next(bits for bits in (8, 16, 32, 64) if largest < 2**bits)}_t"


class _CWriter:
    def __init__(self, fitted: Fitted, name: str, real: str) -> None:
        self.network, self.loss = fitted.averaged.network, fitted.recipe.loss
        self.cut = fitted.recipe.cut
        self.name, self.real, self.layers = name, real, layer_tables(fitted)
        self.parts = list(dict.fromkeys(run.part for layer in self.layers for run in layer.runs))
        suffix = "f" * (real == "float")
        calls = {each: f"{each}{suffix}({{}})" for each in ("floor", "exp", "log", "sin", "cos")}
        calls |= {"maximum": "@_max({}, {})", "minimum": "@_min({}, {})"}
        calls |= {"clamp": "@_min(@_max({}, {}), {})", "if_less": "({} < {} ? {} : {})"}
        self.dialect = Dialect(calls, "const $ {} = {};", self.number)

        inputs, target = self.network.inputs, self.network.target
        classes = {each.name: each.categories for each in inputs} | {target.names[0]: target.labels}
        self.texts = {
            column: [category for category in categories if isinstance(category, str)]
            for column, categories in classes.items()
        }
        self.input_texts = {
            place: own for place, each in enumerate(inputs) if (own := self.texts[each.name])
        }
        self.codes = c_names.codes_of(text for own in self.texts.values() for text in own)
        wanted = {("in", each, ""): ("in", each) for each in self.network.given_names}
        wanted |= {("out", each, ""): ("out", each) for each in target.names}
        for column, texts in self.texts.items():
            wanted |= {("level", column, text): (column, text) for text in texts}
        words = c_names.identifiers(wanted, list(map(function_name, self.parts)))
        self.enums = {key: f"{name}_{word}" for key, word in words.items()}

    def fill(self, template: str) -> str:
        return template.replace("@", self.name).replace("$", self.real)

    def number(self, number: float) -> str:
        if math.isinf(number):
            return "-" * (number < 0) + "INFINITY"
        if self.real == "double":
            return repr(float(number))
        if abs(number) > float(np.finfo(np.float32).max):
            message = f"this model holds the number {number:g}, which is too large for a float"
            raise InputError(message, hint="export it with `--precision double`")
        return f"{np.float32(number)!s}f"

    def category(self, column: str, category: Category) -> str:
        return (
            self.enums["level", column, category]
            if isinstance(category, str)
            else self.number(category)
        )

    def declarations(self) -> Iterable[str]:
        inputs, target = self.network.inputs, self.network.target
        yield self.fill(c_templates.OPENING)
        yield self.fill(c_counts(self.network))
        yield c_enum(
            "Places in `in` and in `out`.",
            [
                (self.enums["in", each.name, ""], index, _about(each))
                for index, each in enumerate(inputs)
            ]
            + [
                (self.enums["in", each, ""], len(inputs), f"{c_names.string(each)}, the exposure")
                for each in self.network.given_names[len(inputs) :]
            ]
            + [
                (self.enums["out", each, ""], index, c_names.string(each))
                for index, each in enumerate(target.names)
            ],
        )
        if self.codes:
            yield c_enum(
                "Categories. A value is a hash of the text, so later models keep it.",
                [
                    (self.category(column, text), self.codes[text], c_names.string(text))
                    for column, texts in self.texts.items()
                    for text in texts
                ],
            )
        yield c_templates.BEFORE_PROTOTYPES
        what = "The label, coded as a class input is" if target.labels else "Each output's value"
        yield self.fill(f"// {what}.\nvoid @_predict(const $ *in, $ *out);")
        if target.labels:
            order = ", ".join(c_names.string(spell(label)) for label in target.labels)
            yield f"// The chance of each class, in this order: {order}\n" + self.fill(
                "void @_probabilities(const $ *in, $ *out);"
            )
        if self.input_texts:
            yield self.fill(
                "// The enum for a UTF-8 cell of this input, or NAN if it is no category.\n"
                "// Where empty cells have a value of their own, an unknown category is 0.\n"
                "// Case, spacing, a final full stop and a numeral's idle zeros may differ.\n"
                "$ @_code(int input, const char *text);"
            )
        if self.codes:
            yield self.fill("// An enum's text, or null.\nconst char *@_text($ code);")
        yield self.fill(c_templates.AFTER_PROTOTYPES)

    def definitions(self) -> Iterable[str]:
        yield "#include <math.h>\n#include <stdint.h>"
        code = [*self._curves(), self._nodes(), *self._predictions()]
        index = c_templates.INDEX.format(f="f" * (self.real == "float"))
        for helper, call in (c_templates.BOUNDS, "@_m"), (index, "@_index"):
            if any(call in block for block in code):  # an unused one would draw a warning
                yield self.fill(helper)
        largest = self.number(LARGEST) if self.real == "double" else "3.4028234e38f"
        yield self.fill(c_templates.REFUSAL.format(largest=largest))
        yield from map(self.fill, code)
        if self.input_texts:
            apart = [at for at in self.input_texts if self.network.inputs[at].has_empty]
            yield from look_up_source(self.input_texts, apart, self.codes, self.fill)
        if self.codes:
            rows = (f"{{{code}, {c_names.string(text)}}}" for text, code in self.codes.items())
            opening = "static const struct { $ code; const char *text; } @_texts[] = {"
            yield listed(self.fill(opening), rows, "};")
            yield self.fill(c_templates.TEXTS.format(count=len(self.codes)))

    def _stores(self, roots: Sequence[Expr], names: dict[Expr, str], array: str) -> list[str]:
        lines, texts = statements(roots, names, self.dialect)
        return lines + [f"{array}[{index}] = {text};" for index, text in enumerate(texts)]

    def _basis(self, part: Curve) -> str:
        t = variable()
        window = part.window(t)
        lines, (start, *texts) = statements([window.start, *window.values], {t: "t"}, self.dialect)
        lines += [f"weights[{index}] = {text};" for index, text in enumerate(texts)]
        return c_function(
            f"// {part}: the weights of the points with a say at t. Returns the first of them.\n"
            f"static int @_{function_name(part)}($ t, $ *weights)",
            [*lines, f"return (int){start};"],
        )

    def _curves(self) -> Iterable[str]:
        if not (runs := [run for layer in self.layers for run in layer.runs]):
            return
        levels = [level for run in runs for level in run.levels]
        level_type = _unsigned(max(levels))
        yield listed(f"static const {level_type} @_levels[] = {{", map(str, levels), "};")
        yield from map(self._basis, self.parts)
        lengths = [len(part.window(variable()).values) for part in self.parts]
        cases = (
            f"case {kind}: start = @_{function_name(part)}(t, weights); length = {length}; break;"
            for kind, (part, length) in enumerate(zip(self.parts, lengths, strict=True))
        )
        yield c_templates.CURVES.format(
            first=_unsigned(len(levels)),
            node=_unsigned(max(self.network.wiring.widths)),
            kind=_unsigned(len(self.parts)),
            longest=max(lengths),
            cases=indented(cases, 3),
            level=level_type,
        )
        rows = (
            f"{{{self.number(run.low)}, {self.number(run.step)}, {first}, {run.source}, "
            f"{run.target}, {self.parts.index(run.part)}}},"
            for run, first in zip(
                runs, accumulate((len(run.levels) for run in runs), initial=0), strict=False
            )
        )
        yield f"static const struct @_curve @_curves[] = {{\n{indented(rows)}\n}};"

    def _nodes(self) -> str:
        inputs, channels = self.network.inputs, self.network.channels
        cells = [variable() for _ in inputs]
        names, lines = {cell: f"in[{index}]" for index, cell in enumerate(cells)}, []
        for index, each in enumerate(inputs):
            if each.categories:
                codes = (self.category(each.name, category) for category in each.categories)
                lines += listed(f"static const $ codes{index}[] = {{", codes, "};").split("\n")
                call = f"@_index(in[{index}], codes{index}, {len(each.categories)})"
                lines.append(f"const $ category{index} = {call};")
                names[cells[index]] = f"category{index}"
        lines.append(f"$ layer0[{len(channels)}];")
        roots = self.network.channel_expressions(cells)
        lines += self._stores(roots, names, "layer0")
        lines += self._layer_calls(self.layers)
        last, width = len(self.layers), self.network.target.width
        lines += [f"for (int k = 0; k < {width}; k++)", f"    out[k] = layer{last}[k];"]
        if not any("in[" in line for line in lines):
            lines.append("(void)in;")
        return c_function("static void @_nodes(const $ *in, $ *out)", lines)

    def _layer_calls(self, layers: Sequence[LayerTable]) -> list[str]:
        lines, first = [], 0
        for number, layer in enumerate(layers, 1):
            heights = map(self.number, layer.heights)
            lines += listed(f"$ layer{number}[] = {{", heights, "};").split("\n")
            count, source = len(layer.runs), f"layer{number - 1}"
            call = f"@_layer(@_curves + {first}, {count}, {source}, layer{number});"
            lines.append(call if count else f"(void){source};")
            first += count
        return lines

    def _predictions(self) -> Iterable[str]:
        target, predict = self.network.target, "void @_predict(const $ *in, $ *out)"
        nodes = [variable() for _ in range(target.width)]
        names = {node: f"y[{index}]" for index, node in enumerate(nodes)}
        first = [f"$ y[{target.width}];", "@_nodes(in, y);"]
        if not target.labels:
            if exposure := variable() if target.exposure else None:
                cell, names[exposure] = f"in[{self.network.exposure_place}]", "exposure"
                first.append(f"const $ exposure = {cell} > 0 ? {cell} : NAN;")
            stores = self._stores(values(nodes, self.loss, exposure), names, "out")
            yield c_function(predict, [*_refusal("@_OUTPUTS"), *first, *stores])
            return
        labels = (self.category(target.names[0], label) for label in target.labels)
        table = listed("static const $ labels[] = {", labels, "};").split("\n")
        lines, (index,) = statements([choice(nodes, self.cut)], names, self.dialect)
        choose = f"out[0] = labels[(int){index}];"
        yield c_function(predict, [*table, *_refusal("1"), *first, *lines, choose])
        shares = self._stores(chances(nodes, self.loss), names, "out")
        yield c_function(
            "void @_probabilities(const $ *in, $ *out)", _refusal("@_CLASSES") + first + shares
        )


def _refusal(count: str) -> list[str]:
    return [f"if (@_refuses(in, out, {count}))", "    return;"]


def _about(column: Input) -> str:
    name = c_names.string(column.name)
    if not column.categories:
        unit = f", given in {UNIT}" * (column.kind == "date")
        return f"{name}, {column.kind} in {column.span}{unit}"
    if isinstance(column.categories[0], str):
        return f"{name}, one of its categories below"
    return f"{name}, one of {', '.join(map(spell, column.categories))}"
