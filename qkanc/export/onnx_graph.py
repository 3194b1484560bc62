"""An ONNX graph that is being written, and expression graphs as its nodes."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from qkanc.base.extras import require
from qkanc.curves.expression import Expr, Operations, evaluate, ordered

# Old enough for every runtime in use: they came with ONNX 1.8.
OPSETS, IR_VERSION = {"": 13, "ai.onnx.ml": 2}, 7
_OPERATORS = {
    **{name: name.title() for name in ("add", "floor", "exp", "log", "sin", "cos")},
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
}


class Graph:
    """Tensors are known by their names, none of which is among those `taken`."""

    def __init__(self, real: type[np.floating], taken: Collection[str]) -> None:
        self.onnx, self.real = require("onnx", "onnx"), real
        self._names = (name for number in count() if (name := f"v{number}") not in taken)
        self._made: dict[Hashable, str] = {}
        self._nodes: list[Any] = []
        self._tables: list[Any] = []
        self._operations: Operations = {
            **{name: partial(self.node, operator) for name, operator in _OPERATORS.items()},
            "constant": self.constant,
            "if_less": self._if_less,
        }

    def type_of(self, kind: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def constant(self, values: Any, kind: Any = None) -> str:
        """A tensor of reals, or of another `kind`."""
        with np.errstate(over="ignore"):  # a bound that a float cannot hold is as good as none
            array = np.asarray(values, kind or self.real)
        key = array.dtype, array.shape, tuple(array.flat) if kind is object else array.tobytes()
        if key not in self._made:
            self._made[key] = next(self._names)
            self._tables.append(self.onnx.numpy_helper.from_array(array, self._made[key]))
        return self._made[key]

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def node(self, operator: str, *operands: str, output: str = "", **attributes: Any) -> str:
        """An operator's result. One that is asked for twice is computed once."""
        key = operator, operands, output, repr(attributes)
        if key not in self._made:
            own = self._made[key] = output or next(self._names)
            self._nodes.append(self.onnx.helper.make_node(operator, operands, [own], **attributes))
        return self._made[key]

    def cast(self, tensor: str, kind: Any) -> str:
        return self.node("Cast", tensor, to=self.type_of(kind))

    def take(self, tensor: str, places: Any) -> str:
        """Some entries along the first axis."""
        return self.node("Gather", tensor, self.integers(places))

    def joined(self, tensors: Sequence[str]) -> str:
        """The tensors, one after another along the first axis."""
        return tensors[0] if len(tensors) == 1 else self.node("Concat", *tensors, axis=0)

    def stacked(self, vectors: Sequence[str]) -> str:
        return self.joined([self.node("Unsqueeze", each, self.integers([0])) for each in vectors])

    def render(self, roots: Sequence[Expr], tensors: Mapping[Expr, str]) -> list[str]:
        return evaluate(roots, tensors, self._operations)

    def render_alike(self, roots: Sequence[Expr], places: Mapping[Expr, int], cells: str) -> str:
        """A line for each root, which is an expression in the line of `cells` at one of `places`.

        Expressions that differ only in their constants are computed together.
        """
        alike: dict[Hashable, dict[int, list[Expr]]] = {}
        for index, root in enumerate(roots):
            steps = {node: at for at, node in enumerate(ordered([root], {}))}
            form = tuple((node.operation, *map(steps.get, node.operands)) for node in steps)
            alike.setdefault(form, {})[index] = list(steps)
        results = []
        for members in alike.values():
            tensors = {}
            for nodes in zip(*members.values(), strict=True):
                if nodes[0] in places:
                    tensors[nodes[0]] = self.take(cells, [places[node] for node in nodes])
                elif len({node.value for node in nodes}) > 1:
                    tensors[nodes[0]] = self.constant([[node.value] for node in nodes])
            (result,) = self.render([root := roots[next(iter(members))]], tensors)
            if root.value is not None:  # as for a column that had one value in training
                like = self.take(cells, [0] * len(members))
                result = self.node("Expand", result, self.node("Shape", like))
            results.append(result)
        order = np.argsort([index for members in alike.values() for index in members])
        return results[0] if len(results) == 1 else self.take(self.joined(results), order)

    def by_blocks(self, work: Callable[[str], str], tensor: str, lines: int, most: int) -> str:
        """`work` on `lines` by rows, done on at `most` so many rows at a time."""
        one, rows = self.integers([1]), self.take(self.node("Shape", tensor), [1])

        def over(count: str) -> str:
            """The rows over `count`, rounded up, and at least 1."""
            return self.node("Add", self.node("Div", self.node("Sub", rows, one), count), one)

        blocks = self.node("Max", over(self.integers([most])), one)
        size = self.node("Max", over(blocks), one)
        spare = self.node("Sub", self.node("Mul", blocks, size), rows)
        padded = self.node("Pad", tensor, self.joined([self.integers([0, 0, 0]), spare]))
        cut = self.node("Reshape", padded, self.joined([self.integers([lines]), blocks, size]))
        outer, self._nodes = self._nodes, []
        ends = (block := next(self._names)), work(block)
        helper, kind = self.onnx.helper, self.type_of(self.real)
        ports = ([helper.make_tensor_value_info(end, kind, [None, None])] for end in ends)
        body, self._nodes = helper.make_graph(self._nodes, "block", *ports), outer
        axes = {"scan_input_axes": [1], "scan_output_axes": [1]}
        self._nodes.append(
            helper.make_node(
                "Scan", [cut], [done := next(self._names)], body=body, num_scan_inputs=1, **axes
            )
        )
        whole = self.node("Reshape", done, self.integers([0, -1]))
        return self.node("Slice", whole, self.integers([0]), rows, one)

    def _if_less(self, a: str, b: str, then: str, otherwise: str) -> str:
        # Min is several times as quick, but it would keep a NaN, which is tested against infinity.
        if (then, otherwise) == (a, b) and b == self.constant(0):
            return self.node("Min", a, b)
        return self.node("Where", self.node("Less", a, b), then, otherwise)

    def port(self, name: str, kind: Any, *sizes: int, doc: str = "") -> Any:
        """The declaration of an input or an output, whose first axis has any number of rows."""
        helper = self.onnx.helper
        return helper.make_tensor_value_info(name, self.type_of(kind), ["rows", *sizes], doc)

    def model(self, inputs: list[Any], outputs: list[Any], doc: str) -> Any:
        helper = self.onnx.helper
        graph = helper.make_graph(self._nodes, "kan", inputs, outputs, self._tables)
        domains = sorted({node.domain for node in self._nodes})
        return helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in domains],
            producer_name="qkanc",
            doc_string=doc,
        )
