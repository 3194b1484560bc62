"""A thin layer over llvmlite's builder: values with operators, pointers and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

LANES = 4
REAL = ir.DoubleType()
SINGLE = ir.FloatType()
INTEGER = ir.IntType(64)
REALS = ir.VectorType(REAL, LANES)
INTEGERS = ir.VectorType(INTEGER, LANES)
_LANE = ir.IntType(32)


def _element(kind: ir.Type) -> ir.Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


class Register:
    """An LLVM value: a real, an integer or a vector of either. Scalars broadcast to vectors."""

    def __init__(self, function: Function, value: ir.Register) -> None:
        self.function = function
        self.ir = value

    @property
    def is_real(self) -> bool:
        return _element(self.ir.type) in (REAL, SINGLE)

    def _pair(self, other: Register | float) -> tuple[ir.Register, ir.Register]:
        wider = isinstance(other, Register) and isinstance(other.ir.type, ir.VectorType)
        kind = other.ir.type if isinstance(other, Register) and wider else self.ir.type
        return self.function.widen(self, kind).ir, self.function.widen(other, kind).ir

    def binary(self, instruction: str, other: Register | float) -> Register:
        builder = self.function.builder
        # Fusing a multiply with an add is the only liberty taken: sums keep their order.
        result = (
            getattr(builder, "f" + instruction)(*self._pair(other), flags=("contract",))
            if self.is_real
            else getattr(builder, instruction)(*self._pair(other))
        )
        return Register(self.function, result)

    def __add__(self, other: Register | float) -> Register:
        return self.binary("add", other)

    def __sub__(self, other: Register | float) -> Register:
        return self.binary("sub", other)

    def __mul__(self, other: Register | float) -> Register:
        return self.binary("mul", other)

    def __truediv__(self, other: Register | float) -> Register:
        return self.binary("div", other)

    def compare(self, relation: str, other: Register | float) -> Register:
        """A boolean, or a mask for vectors. A comparison with NaN is false."""
        builder = self.function.builder
        test = builder.fcmp_ordered if self.is_real else builder.icmp_signed
        return Register(self.function, test(relation, *self._pair(other)))

    def choose(self, then: Register, otherwise: Register | float) -> Register:
        return Register(
            self.function, self.function.builder.select(self.ir, *then._pair(otherwise))
        )

    def minimum(self, other: Register | float) -> Register:
        return self.compare("<", other).choose(self, other)

    def maximum(self, other: Register | float) -> Register:
        """NaN gives `other`, so a clamped value is always safe as an index."""
        return self.compare(">", other).choose(self, other)

    def cast(self, instruction: str, kind: ir.Type) -> Register:
        """Convert to the type `kind`. For a vector, that may be the type of one lane."""
        if isinstance(self.ir.type, ir.VectorType):
            kind = ir.VectorType(_element(kind), self.ir.type.count)
        return Register(self.function, getattr(self.function.builder, instruction)(self.ir, kind))

    def lane(self, index: int) -> Register:
        return Register(self.function, self.function.builder.extract_element(self.ir, _LANE(index)))

    def total(self) -> Register:
        """The sum of a vector's lanes, in a fixed order."""
        count = self.ir.type.count
        if count % 2:
            return sum((self.lane(index) for index in range(1, count)), self.lane(0))
        half = count // 2
        first, second = (self.shuffled(range(start, start + half)) for start in (0, half))
        return (first + second).total()

    def shuffled(self, lanes: Sequence[int]) -> Register:
        mask = ir.Constant(ir.VectorType(_LANE, len(lanes)), list(lanes))
        return Register(self.function, self.function.builder.shuffle_vector(self.ir, self.ir, mask))

    def joined(self, other: Register) -> Register:
        """This vector's lanes, and then those of another like it."""
        count = 2 * self.ir.type.count
        mask = ir.Constant(ir.VectorType(_LANE, count), list(range(count)))
        return Register(
            self.function, self.function.builder.shuffle_vector(self.ir, other.ir, mask)
        )

    def like(self, value: Register | float) -> Register:
        """`value`, with this register's type."""
        return self.function.widen(value, self.ir.type)

    def floor(self) -> Register:
        return self._intrinsic("floor")

    def sqrt(self) -> Register:
        return self._intrinsic("sqrt")

    def _intrinsic(self, name: str) -> Register:
        module, kind = self.function.builder.module, self.ir.type
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        callee = module.globals.get(full_name) or ir.Function(
            module, ir.FunctionType(kind, [kind]), full_name
        )
        return Register(self.function, self.function.builder.call(callee, [self.ir]))


class Pointer:
    """The address of reals or of integers. It is indexed and offset in elements."""

    def __init__(self, function: Function, address: ir.Register) -> None:
        self.function = function
        self.ir = address

    def __add__(self, offset: Register | int) -> Pointer:
        index = self.function.widen(offset, INTEGER).ir
        return Pointer(self.function, self.function.builder.gep(self.ir, [index]))

    def of(self, kind: ir.Type) -> Pointer:
        """The same address, with elements of another type."""
        return Pointer(self.function, self._typed(kind))

    def _typed(self, kind: ir.Type) -> ir.Register:
        return self.function.builder.bitcast(self.ir, kind.as_pointer())

    def __getitem__(self, index: Register | int) -> Register:
        return Register(self.function, self.function.builder.load((self + index).ir, align=4))

    def __setitem__(self, index: Register | int, value: Register | float) -> None:
        """Store a scalar, or a vector that starts at `index`."""
        if not isinstance(value, Register):
            value = self.function.widen(value, self.ir.type.pointee)
        self.function.builder.store(value.ir, (self + index)._typed(value.ir.type), align=4)

    def vector(self, index: Register | int, lanes: int = LANES) -> Register:
        address = (self + index)._typed(ir.VectorType(self.ir.type.pointee, lanes))
        return Register(self.function, self.function.builder.load(address, align=4))

    def add_to(self, index: Register | int, value: Register) -> None:
        kind = value.ir.type
        old = self.vector(index, kind.count) if isinstance(kind, ir.VectorType) else self[index]
        self[index] = old + value

    def clear_spare_lanes(
        self, lines: Register | int, stride: Register | int, rows: Register
    ) -> None:
        """Zero each line from `rows` to the end of its vector, so that those lanes add nothing."""
        with (
            self.function.loop((rows + (LANES - 1)).binary("and_", -LANES), rows) as spare,
            self.function.loop(lines) as line,
        ):
            self[line * stride + spare] = 0

    def prefetch(self) -> None:
        """Ask for this address to be brought into the cache. It need not be a valid one."""
        builder, name = self.function.builder, "llvm.prefetch.p0"
        callee = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(ir.VoidType(), [self.ir.type, *[_LANE] * 3]), name
        )
        builder.call(callee, [self.ir, _LANE(0), _LANE(3), _LANE(1)])  # to read, keep, as data

    def reals_at(self, index: Register | int, kind: ir.Type = REAL) -> Pointer:
        """The pointer to reals, or to `kind`, whose address is stored at `index` as an integer."""
        return Pointer(self.function, self[index].cast("inttoptr", kind.as_pointer()).ir)


class Variable:
    """A value that a loop can change. LLVM keeps it in a register."""

    def __init__(self, function: Function, initial: Register) -> None:
        self._function = function
        self._slot = function.scratch(initial.ir.type, 1).ir
        self.value = initial

    @property
    def value(self) -> Register:
        return Register(self._function, self._function.builder.load(self._slot))

    @value.setter
    def value(self, new: Register) -> None:
        self._function.builder.store(new.ir, self._slot)


class Function:
    """An LLVM function under construction. Its array arguments must not overlap.

    In the signature, `n` is an integer, `r` an array of reals and `i` an array of integers.
    """

    def __init__(self, module: ir.Module, name: str, signature: str) -> None:
        kinds = {"n": INTEGER, "r": REAL.as_pointer(), "i": INTEGER.as_pointer()}
        kind = ir.FunctionType(ir.VoidType(), [kinds[letter] for letter in signature])
        function = ir.Function(module, kind, name)
        self.builder = ir.IRBuilder(function.append_basic_block("entry"))
        self.arguments: list[Any] = []
        for letter, argument in zip(signature, function.args, strict=True):
            if letter != "n":
                argument.add_attribute("noalias")
            self.arguments.append((Register if letter == "n" else Pointer)(self, argument))

    def __enter__(self) -> Function:
        return self

    def __exit__(self, *_: object) -> None:
        self.builder.ret_void()

    def widen(self, value: Register | float, kind: ir.Type) -> Register:
        """A Python number as a constant of type `kind`, or a scalar broadcast to that type."""
        is_vector = isinstance(kind, ir.VectorType)
        if not isinstance(value, Register):
            number = int(value) if isinstance(_element(kind), ir.IntType) else float(value)
            return Register(self, ir.Constant(kind, [number] * kind.count if is_vector else number))
        if value.ir.type == kind:
            return value
        return self.pack([value]).shuffled([0] * kind.count)

    def pack(self, scalars: Sequence[Register]) -> Register:
        vector = ir.Constant(ir.VectorType(scalars[0].ir.type, len(scalars)), ir.Undefined)
        for index, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar.ir, _LANE(index))
        return Register(self, vector)

    def variable(self, kind: ir.Type, initial: Register | float = 0) -> Variable:
        return Variable(self, self.widen(initial, kind))

    def scratch(self, kind: ir.Type, count: int) -> Pointer:
        entry = self.builder.function.entry_basic_block
        block = self.builder.block
        self.builder.position_at_start(entry)
        address = self.builder.alloca(kind, count)
        address.align = 64
        self.builder.position_at_end(block)
        return Pointer(self, address)

    @contextmanager
    def loop(
        self, stop: Register | int, start: Register | int = 0, step: Register | int = 1
    ) -> Iterator[Register]:
        """Emit the body once, to run for each index of the range."""
        builder, counter = self.builder, self.variable(INTEGER, start)
        test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
        builder.branch(test)
        builder.position_at_end(test)
        index = counter.value
        builder.cbranch(index.compare("<", stop).ir, body, after)
        builder.position_at_end(body)
        yield index
        counter.value = index + step
        builder.branch(test)
        builder.position_at_end(after)

    def call(self, address: Register, arguments: Sequence[Register]) -> None:
        """Call the function at `address`, which takes integers and returns nothing."""
        kind = ir.FunctionType(ir.VoidType(), [INTEGER] * len(arguments)).as_pointer()
        self.builder.call(address.cast("inttoptr", kind).ir, [each.ir for each in arguments])

    @contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        with self.builder.if_then(condition.ir):
            yield
