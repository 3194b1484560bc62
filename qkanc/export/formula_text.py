"""A model's equations, laid out for people: as plain text, and as LaTeX."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from qkanc.export.classes import holds_text
from qkanc.export.formula import Equation, reading_order, require_writable
from qkanc.export.source_text import input_notes, quoted
from qkanc.export.symbolic import Symbolic
from qkanc.model.fitted import Fitted

LEGEND = "clamp(x, a, b) holds x to [a, b], and fill(x, a) is a where the cell is empty."
# A number that is this short when exact, such as the end of a domain, is never rounded.
_SHORT = 10
_LATEX_LINE = 60
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _plain_text(words: str) -> str:
    return f'"{words}"' if words.isprintable() and '"' not in words else quoted(words)


def plain_name(name: str) -> str:
    return name if name.isidentifier() else _plain_text(name)


def latex_text(words: str) -> str:
    escaped = (_LATEX_ESCAPES.get(each, each if each.isprintable() else " ") for each in words)
    return rf"\text{{{''.join(escaped)}}}"


class _Style:
    """What the two printers share. `digits` of None keeps every digit."""

    _print: Any

    def setup(self, fitted: Fitted, digits: int | None) -> None:
        network = fitted.network
        self._digits = digits
        self._categories = {
            each.name: each.categories for each in network.inputs if holds_text(each)
        }
        outputs = (network.node_name(network.wiring.depth, k) for k in range(network.target.width))
        self._columns = {*network.given_names, *outputs}

    def rounded(self, value: Symbolic) -> str:
        number = float(value)
        if self._digits is None or len(repr(number)) <= _SHORT:
            return repr(number)
        # A large number may be a date or a time, whose last whole digits count.
        return f"{number:.2f}" if 1e4 <= abs(number) < 1e15 else f"{number:.{self._digits}g}"

    def call(self, name: str, *operands: Symbolic) -> str:
        raise NotImplementedError

    def text(self, words: str) -> str:
        raise NotImplementedError

    def signed_terms(self, total: Symbolic) -> list[str]:
        first, *others = map(self._print, sympy.Add.make_args(total))
        return [first, *(f"- {each[1:]}" if each[0] == "-" else f"+ {each}" for each in others)]

    def _print_Add(self, total: Symbolic, order: None = None) -> str:
        return " ".join(self.signed_terms(total))

    def sum_lines(self, total: Symbolic, width: int, length: Callable[[str], int]) -> list[str]:
        """A sum as lines of up to `width`, broken only between its terms."""
        lines: list[str] = []
        for term in self.signed_terms(total):
            if lines and length(f"{lines[-1]} {term}") <= width:
                lines[-1] += f" {term}"
            else:
                lines.append(term)
        return lines

    def _print_Min(self, least: Symbolic) -> str:
        high, inner = least.args  # SymPy puts a number first
        if isinstance(inner, sympy.Max):
            return self.call("clamp", inner.args[1], inner.args[0], high)
        return self.call("min", inner, high)

    def _print_Max(self, most: Symbolic) -> str:
        return self.call("max", *reversed(most.args))

    def _print_Piecewise(self, filled: Symbolic) -> str:
        """Print `fill(x, a)`: a nested `Piecewise` only ever fills in an empty cell."""
        (x, test), (fill, _) = filled.args
        return self.call("fill", x, fill, *(_fence(test)[1:] if test.func is sympy.And else ()))

    def has_cases(self, equation: Equation) -> bool:
        """Whether the equation is a `Piecewise` that does more than fill in a column."""
        whole = equation.expression
        if not isinstance(whole, sympy.Piecewise):
            return False
        return getattr(whole.args[0].expr, "name", None) not in self._columns

    def condition(self, test: Symbolic) -> str:
        if test.func is sympy.And:
            x, low, high = _fence(test)
            return " < ".join(self._print(each) for each in (low, x, high) if not each.is_infinite)
        x, bound = test.args
        if bound == sympy.oo:
            return self.call("full", x)
        if isinstance(test, sympy.Eq) and x.name in self._categories:
            return f"{self._print(x)} = {self.text(str(self._categories[x.name][int(bound)]))}"
        return f"{self._print(x)} {'=' if isinstance(test, sympy.Eq) else '<'} {self._print(bound)}"

    def cases(self, expression: Symbolic) -> list[tuple[str, str | None]]:
        return [
            (self._print(value), None if test is sympy.true else self.condition(test))
            for value, test in expression.args
        ]


class _Plain(_Style, StrPrinter):
    def call(self, name: str, *operands: Symbolic) -> str:
        return f"{name}({', '.join(map(self._print, operands))})"

    text = staticmethod(_plain_text)

    def _print_Float(self, value: Symbolic) -> str:
        return self.rounded(value)

    def _print_Symbol(self, symbol: Symbolic) -> str:
        return plain_name(symbol.name)

    def _print_Mul(self, product: Symbolic) -> str:
        above, below = _fraction(product)
        sign = "-" * (above[0] == -1 and len(above) > 1)
        factors = "*".join(map(self._factor, above[len(sign) :]))
        return sign + "/".join([factors, *map(self._factor, below)])

    def _factor(self, factor: Symbolic) -> str:
        return f"({self._print(factor)})" if factor.is_Add else self._print(factor)

    def _print_Pow(self, power: Symbolic) -> str:
        base = self._print(power.base)
        return f"{f'({base})' if power.base.is_Add or power.base.is_Mul else base}**{power.exp}"


class _Latex(_Style, LatexPrinter):
    def call(self, name: str, *operands: Symbolic) -> str:
        return rf"\operatorname{{{name}}}({', '.join(map(self._print, operands))})"

    text = staticmethod(latex_text)

    def _print_Float(self, value: Symbolic) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", self.rounded(value))

    def _print_Symbol(self, symbol: Symbolic, style: str = "") -> str:
        if symbol.name in self._columns:
            return self.text(symbol.name)
        return f"{symbol.name[0]}_{{{symbol.name[1:].strip('_').replace('_', ',')}}}"

    def _print_Mul(self, product: Symbolic) -> str:
        above, below = _fraction(product)
        if below:
            top, bottom = (sympy.Mul(*each, evaluate=False) for each in (above, below))
            return rf"\frac{{{self._print(top)}}}{{{self._print(bottom)}}}"
        sign = "-" * (above[0] == -1)
        return sign + r"\,".join(
            f"({self._print(each)})" if each.is_Add else self._print(each)
            for each in above[len(sign) :]
        )


def _fraction(product: Symbolic) -> tuple[list[Symbolic], list[Symbolic]]:
    below = [each.base for each in product.args if each.is_Pow and each.exp == -1]
    above = [each for each in product.args if not (each.is_Pow and each.exp == -1)]
    return above or [sympy.S.One], below


def _fence(test: Symbolic) -> tuple[Symbolic, Symbolic, Symbolic]:
    """The x, low and high of `low < x < high`."""
    (x,) = test.free_symbols
    low, high = sorted(each for half in test.args for each in half.args if each != x)
    return x, low, high


def text_blocks(fitted: Fitted, digits: int | None, width: int) -> Iterator[list[str]]:
    """The lines of each equation in plain text, made lazily."""
    printer = _Plain({"order": "none"})
    printer.setup(fitted, digits)

    def lines(equation: Equation) -> list[str]:
        opening = f"{printer.doprint(equation.symbol)} = "
        margin = " " * min(len(opening), 12)
        if not printer.has_cases(equation):
            first, *others = printer.sum_lines(equation.expression, width - len(opening), len)
            return [opening + first, *(margin + each for each in others)]
        cases = printer.cases(equation.expression)
        longest = max(len(value) for value, _ in cases)
        return [
            f"{margin if k else opening}{value:{longest}}  {f'if {test}' if test else 'otherwise'}"
            for k, (value, test) in enumerate(cases)
        ]

    return map(lines, reading_order(fitted))


def latex_source(fitted: Fitted, digits: int | None = 5) -> str:
    """One `align*`, to be put into a document that uses amsmath."""
    require_writable(fitted)
    printer = _Latex({"order": "none"})
    printer.setup(fitted, digits)
    rows = []
    for equation in reading_order(fitted):
        if printer.has_cases(equation):
            cases = " \\\\\n".join(
                f"    {value} & " + (test or r"\text{otherwise}")
                for value, test in printer.cases(equation.expression)
            )
            right = f"\\begin{{cases}}\n{cases}\n  \\end{{cases}}"
        else:
            lines = printer.sum_lines(equation.expression, _LATEX_LINE, _visible)
            right = " \\\\\n    &\\qquad ".join(lines)
        rows.append(f"  &{printer.doprint(equation.symbol)} = {right}")
    body = " \\\\\n".join(rows)
    notes = "".join(f"% {note}\n" for note in (LEGEND, *input_notes(fitted.network)))
    return (
        f"% Written by qkanc. It needs \\usepackage{{amsmath}}.\n{notes}"
        f"{{\\allowdisplaybreaks\n\\begin{{align*}}\n{body}\n\\end{{align*}}}}\n"
    )


def _visible(latex: str) -> int:
    """Roughly how many characters this LaTeX takes when typeset."""
    return len(re.sub(r"\\[a-z]+|\\,|[{}^_ ]", "", latex))
