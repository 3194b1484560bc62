"""Reads an OpenQASM 2 program that prepares a state."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from qkanc.base.errors import InputError, Place, suggest
from qkanc.circuits.core.qelib import LIBRARY, Operation
from qkanc.circuits.vocabulary import MAX_STABILISER_QUBITS

MAX_OPERATIONS = 100_000

_GRAMMAR = r"""
start: ("OPENQASM" version ";")? _statement*
version: NUMBER
_statement: include | qreg | creg | definition | call | barrier | measure
    | reset | opaque | unsupported
include: "include" STRING ";"
qreg: "qreg" NAME "[" NUMBER "]" ";"
creg: "creg" NAME "[" NUMBER "]" ";"
definition: "gate" NAME formals names "{" (call | barrier | reset)* "}"
formals: ("(" (NAME ("," NAME)*)? ")")?
names: NAME ("," NAME)*
call: NAME angles wires ";"
angles: ("(" (sum ("," sum)*)? ")")?
wires: wire ("," wire)*
wire: NAME ("[" NUMBER "]")?
barrier: "barrier" wires? ";"
measure: "measure" wire "->" wire ";"
reset: "reset" wire ";"
opaque: "opaque" REST ";"
!unsupported: "if" REST ";"
?sum: product | sum "+" product -> add | sum "-" product -> subtract
?product: signed | product "*" signed -> multiply | product "/" signed -> divide
?signed: power | "-" signed -> negate | "+" signed
?power: atom | atom "^" signed -> exponent
?atom: NUMBER | NAME | NAME "(" sum ")" -> function | "(" sum ")"
REST: /[^;]+/
%import common (CNAME, NUMBER, ESCAPED_STRING, WS, CPP_COMMENT)
NAME: CNAME
STRING: ESCAPED_STRING
%ignore WS
%ignore CPP_COMMENT
"""
_ARITHMETIC: Mapping[str, Callable[..., float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "exponent": math.pow,
}
_FUNCTIONS: Mapping[str, Callable[[float], float]] = {
    "ln": math.log,
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "sqrt")},
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def read_qasm(text: str, file: str) -> tuple[int, list[Operation]]:
    """The number of qubits and the gates. Measurements at the end are left out."""
    reader = _Reader(text, file)
    try:
        for statement in _parser().parse(text).children:
            reader.read(statement)
    except UnexpectedInput as error:
        hint = "a target must be OpenQASM 2, as `qiskit.qasm2.dump` writes it"
        raise reader.error(error, "this is not OpenQASM 2", hint) from None
    except RecursionError:
        raise InputError("the program is nested too deeply", Place(file), "flatten it") from None
    if not reader.qubits:
        raise InputError("the program has no qubits", Place(file), "declare some: `qreg q[2];`")
    return reader.qubits, reader.operations


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.lines, self.file = text.split("\n"), file
        self.qubits = 0
        self.calls = 0
        self.registers: dict[str, range] = {}
        self.definitions: dict[str, list[Any]] = {}
        self.measured: set[int] = set()
        self.used: set[int] = set()
        self.operations: list[Operation] = []

    def error(self, at: Any, message: str, hint: str = "") -> InputError:
        line = max(at.line, 1)
        length = len(at) if isinstance(at, Token) else 1
        place = Place(self.file, line, max(at.column, 1), length, self.lines[line - 1][:200])
        return InputError(message, place, hint)

    def read(self, statement: Any) -> None:
        name, *rest = statement.children or [None]
        match statement.data:
            case "version" if not name.startswith("2"):
                raise self.error(name, "only OpenQASM 2 is read", "write it with `qasm2.dump`")
            case "include" if name != '"qelib1.inc"':
                raise self.error(name, "only qelib1.inc can be included", "paste the gates in")
            case "unsupported":
                raise self.error(name, f"`{name}` cannot be part of a target", "use gates only")
            case "qreg":
                self._declare(name, rest[0])
            case "definition":
                self.definitions[name] = rest
            case "reset":
                self._reset(name.children[0], self._wire(name))
            case "measure":
                self.measured.update(self._wire(name))
            case "call":
                angles = [self._value(each, {}) for each in rest[0].children]
                for qubits in self._broadcast(name, rest[1].children):
                    self._call(name, angles, qubits)

    def _declare(self, name: Token, size: Token) -> None:
        if name in self.registers:
            raise self.error(name, f"`{name}` is declared twice", "rename one register")
        if not size.isdigit() or self.qubits + float(size) > MAX_STABILISER_QUBITS:
            message = f"a target has a whole number of qubits, at most {MAX_STABILISER_QUBITS}"
            raise self.error(size, message)
        self.registers[name] = range(self.qubits, self.qubits + int(size))
        self.qubits += int(size)

    def _reset(self, at: Token, qubits: Iterable[int]) -> None:
        """Qiskit's `initialize` begins with resets, which do nothing to |0⟩."""
        if self.used.intersection(qubits):
            raise self.error(at, "this `reset` follows a gate", "reset only at the start")

    def _wire(self, wire: Any) -> range:
        name, *index = wire.children
        if name not in self.registers:
            raise self.error(name, f"there is no register `{name}`", suggest(name, self.registers))
        register = self.registers[name]
        if not index:
            return register
        if not index[0].isdigit() or float(index[0]) >= len(register):
            raise self.error(index[0], f"`{name}` has qubits 0 to {len(register) - 1}")
        return register[int(index[0]) :][:1]

    def _broadcast(self, name: Token, wires: Sequence[Any]) -> Iterator[tuple[int, ...]]:
        ranges = [self._wire(wire) for wire in wires]
        count = max(map(len, ranges))
        if any(len(each) not in (1, count) for each in ranges):
            raise self.error(name, "these registers differ in size")
        return (tuple(each[k % len(each)] for each in ranges) for k in range(count))

    def _call(self, name: Token, angles: Sequence[float], qubits: tuple[int, ...]) -> None:
        self.calls += 1
        if self.calls > MAX_OPERATIONS:
            raise self.error(name, f"the program has more than {MAX_OPERATIONS:,} gates")
        if name in self.definitions:
            formals, wires, *body = self.definitions[name]
            expected = len(formals.children), len(wires.children)
        elif name in LIBRARY:
            expected = LIBRARY[name].angles, LIBRARY[name].qubits
        else:
            hint = suggest(name, [*self.definitions, *LIBRARY])
            raise self.error(name, f"there is no gate `{name}`", hint)
        if expected != (len(angles), len(set(qubits))) or len(set(qubits)) < len(qubits):
            message = f"`{name}` takes {expected[0]} angle(s) and {expected[1]} different qubit(s)"
            raise self.error(name, message)
        if self.measured.intersection(qubits):
            raise self.error(name, "this gate follows a measurement", "measure only at the end")
        if name not in self.definitions:
            self.operations.append(Operation(str(name), tuple(angles), qubits))
            self.used.update(qubits)
            return
        values = dict(zip(formals.children, angles, strict=True))
        places = dict(zip(wires.children, qubits, strict=True))

        def qubit(wire: Any) -> int:
            if (local := wire.children[0]) not in places:
                raise self.error(local, f"`{name}` has no qubit `{local}`")
            return places[local]

        for statement in body:
            if statement.data == "reset":
                self._reset(name, map(qubit, statement.children))
            elif statement.data == "call":
                inner, inner_angles, inner_wires = statement.children
                numbers = [self._value(each, values) for each in inner_angles.children]
                self._call(inner, numbers, tuple(map(qubit, inner_wires.children)))

    def _value(self, node: Any, names: Mapping[str, float]) -> float:
        try:
            value = self._evaluate(node, {"pi": math.pi, **names})
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            value = math.nan
        if not math.isfinite(value):
            first = next(node.scan_values(bool)) if isinstance(node, Tree) else node
            raise self.error(first, "this angle is not a finite number")
        return value

    def _evaluate(self, node: Any, names: Mapping[str, float]) -> float:
        if isinstance(node, Token):
            return float(node) if node.type == "NUMBER" else self._look_up(node, names)
        if node.data == "function":
            name, argument = node.children
            return self._look_up(name, _FUNCTIONS)(self._evaluate(argument, names))
        return _ARITHMETIC[node.data](*(self._evaluate(each, names) for each in node.children))

    def _look_up(self, name: Token, known: Mapping[str, Any]) -> Any:
        if name not in known:
            raise self.error(name, f"`{name}` means nothing here", suggest(name, known))
        return known[name]
