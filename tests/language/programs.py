"""Seeded random programs: always good syntax, in any layout, and sometimes good sense."""

import random

NAMES = ["a", "b", "f", "g", "x", "model", "layer", "in", "auto", "last", "pi", "train", "largest"]
CALLS = ["f", "g", "bezier", "binary", "sqrt", "max", "normal", "choice", "grid", "mse", "table"]
CALLS += ["holdout", "neal", "rings", "mlp", "state", "flip", "radix2", "ridge"]
CONSTANTS = ["0", "1", "2", "3", "0.5", "1e308", "1e-320", "2j", "1_000", '"a # b"', "''", ".5"]
OPTIONS = ["degree", "range", "rows", "seed", "weights", "a"]
SETTINGS = {
    "data": ["train", "test", "validation", "weight"],
    "solve": ["solver", "penalty", "seed", "strategy"],
    "search": ["target", "gates", "noise", "network", "coupling"],
    "layer": ["curve", "encoding", "scale", "shape"],
}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.comments = 0

    def newline(self):
        self.comments += 1
        comment = f"# note {self.comments} {{ ("
        return self.pick(["\n", "\n", "\n\n\n  ", f" {comment}\n", f"\n\n{comment}\n\t"])

    def gap(self):
        """What may follow a comma or an operator."""
        return self.newline() if self.random.random() < 0.15 else self.pick(["", " ", "   "])

    def several(self, make, least=0):
        items = [make() for _ in range(self.random.randint(least, 3))]
        return "".join(f",{self.gap()}{item}" for item in items)[1:].lstrip(" ")

    def expression(self, depth=3):
        def inner():
            return self.expression(depth - 1)

        def argument():
            return self.pick(["", "", "", f"{self.pick(OPTIONS)}={self.gap()}"]) + inner()

        forms = [
            lambda: self.pick(CONSTANTS),
            lambda: self.pick(CONSTANTS),
            lambda: self.pick(NAMES),
            lambda: f"{self.pick(CALLS)}({self.several(argument)}{self.gap()})",
            lambda: f"{self.pick(CALLS)} ({inner()})",
            lambda: f"{inner()} {self.pick('+-*/^')}{self.gap()}{inner()}",
            lambda: f"({inner()}<{inner()})",
            lambda: f"- {inner()}",
            lambda: f"[{self.several(inner)}{self.gap()}]",
            lambda: f"sample({self.several(inner)})" + self.block(lambda: self.draw(depth - 1)),
        ]
        return self.pick(forms if depth else forms[:3])()

    def draw(self, depth):
        return f"{self.pick(NAMES)}{self.pick('=~')}{self.expression(depth)}"

    def statements(self, make):
        one_line = self.random.random() < 0.4
        items = [make() for _ in range(self.random.randint(0, 4))]
        return "".join(
            item + (self.pick([";", " ;;"]) if one_line else self.newline()) for item in items
        )

    def block(self, make):
        return f"{self.gap()}{{{self.gap()}{self.statements(make)}}}"

    def setting(self, block):
        return f"{self.pick(SETTINGS[block])}={self.gap()}{self.expression()}"

    def end(self):
        return self.pick(["*", "*", "1", "2", self.expression(1)])

    def column(self):
        values = self.pick(["", "", f" in {self.expression(1)}", " in[0,1]"])
        return self.pick([*NAMES, '"a b"']) + values + self.pick(["", ":class", " : periodic"])

    def in_layer(self):
        if self.random.random() < 0.7:
            return self.setting("layer")
        ends = f"{self.end()} ->{self.gap()}{self.end()}"
        return f"edge {ends}" + self.block(lambda: self.setting("layer"))

    def in_model(self):
        if self.random.random() < 0.5:
            return f"layer {self.end()} -> {self.end()}" + self.block(self.in_layer)
        columns = self.column() + self.pick(["", f",{self.gap()}{self.column()}"])
        return f"{self.pick(['inputs', 'outputs', 'ignore'])} {columns}"

    def at_top(self):
        block = self.pick(["data", "solve", "search"])
        forms = [
            lambda: "import std . datasets",
            lambda: f"param {self.pick('ab')}={self.expression()}",
            lambda: f"def {self.pick('fg')}(x,a={self.expression(1)})={self.expression()}",
            lambda: block + self.block(lambda: self.setting(block)),
            lambda: "model " + self.pick(["", "x"]) + self.block(self.in_model),
            lambda: f"minimize {self.expression()}",
        ]
        return self.pick(forms)()


def program(seed):
    writer = Writer(seed)
    return writer.gap() + writer.statements(writer.at_top) + writer.statements(writer.at_top)
