"""A whole network, from raw inputs to predictions, as a torch module: in a file, or live."""

import linecache
import sys
from hashlib import blake2b
from types import ModuleType
from typing import Any

import numpy as np

from qkanc.base.extras import require
from qkanc.base.seeds import derive
from qkanc.curves.expression import variable
from qkanc.export.classes import (
    READER_IMPORTS,
    cell_readers,
    chances,
    class_codes,
    holds_text,
    labels_of,
    values,
)
from qkanc.export.source_text import indented, input_notes, listed, python_file, statements
from qkanc.export.torch_layers import (
    IMPORTS,
    TORCH,
    Layers,
    layers_code,
    layers_of,
    layers_source,
    point_places,
)
from qkanc.fitting.starts import random_start
from qkanc.model.fitted import Fitted
from qkanc.model.recipe import Recipe
from qkanc.network.averages import with_averages
from qkanc.network.lattice import Lattice
from qkanc.network.network import NO_FENCE, Network
from qkanc.network.scaling import SHAPES, admitted
from qkanc.network.wiring import Wiring
from qkanc.training.driver import Driver

_IMPORTS = IMPORTS.replace("import math", READER_IMPORTS)
_DOCSTRING = """\
A Kolmogorov-Arnold network, written by qkanc. It needs only torch.

    model = KAN()
    x = model.encode(columns)   # from a data frame or a dict of lists; or build x yourself
    model(x)                    # the output nodes, with gradients
    model.predict(x)

x is one tensor of raw values, rows by INPUTS, with NaN for an empty cell. A class of numbers is
given as the number itself, and a class of text as its category's index in LEVELS. Values outside
the domains are clamped; an unknown category is taken as the average over the training rows. A row
with an infinite input has NaN for its nodes, and `encode` and `predict` raise a ValueError.
"""

_SCALE = '''\
class Scale(nn.Module):
    """Some inputs under one kind of scaling. Each has a row of `settings`."""

    def __init__(self, scaling, inputs, settings):
        super().__init__()
        self.scaling = scaling
        self.register_buffer("inputs", torch.tensor(inputs))
        self.register_buffer("settings", tensor(settings).T.contiguous())

    def forward(self, x):
        return self.scaling(x.index_select(-1, self.inputs), self.settings)
'''

_CATEGORY = '''\
class Category(nn.Module):
    """A class input, as its category's index among the `codes`, or else one of the next two.

    The first of those is for an empty cell, and the second for an unknown category.
    """

    def __init__(self, input, codes):
        super().__init__()
        self.input = input
        self.register_buffer("codes", tensor(sorted(codes)))
        self.register_buffer("places", tensor(codes).argsort(), persistent=False)

    def forward(self, x):
        cells = x[..., self.input, None].detach().contiguous()
        index = torch.searchsorted((self.codes[1:] + self.codes[:-1]) / 2, cells)
        slack = NEAR * cells.abs() * (cells % 1 != 0)  # a fraction may have been a float32
        is_known = (self.codes[index] - cells).abs() <= slack
        other = len(self.codes) + (~cells.isnan()).long()
        return torch.where(is_known, self.places[index], other).to(x.dtype)
'''

_NETWORK = '''\
class KAN(nn.Module):
    """It starts in float64; `.float()` converts it."""

    def __init__(self):
        super().__init__()
        self.inputs, self.levels, self.classes = INPUTS, LEVELS, CLASSES
        self.register_buffer("order", torch.tensor(ORDER))
        self.register_buffer("fences", tensor(FENCES).T, persistent=False)
{scalings}
        self.layers = nn.Sequential(*layers())

    def encode(self, columns):
        """The tensor that `forward` takes, from a data frame or a dict of lists."""
        numbers = [numbers_of(name, columns[name], self.levels.get(name)) for name in self.inputs]
        return tensor(numbers).T.contiguous()

    def scale(self, x):
        """From raw inputs to what the first layer's curves see."""
        if x.shape[-1] != len(self.inputs):
            raise ValueError(f"x has {{x.shape[-1]}} columns, and the inputs are {{self.inputs}}")
        x = x.to(self.layers[0][0].points.dtype)
        x = x.masked_fill((x <= self.fences[0]) | (x >= self.fences[1]), math.nan)  # far is empty
        return torch.cat([each(x) for each in self.scalings], dim=-1).index_select(-1, self.order)

    def forward(self, x):
        is_huge = (x.abs() > LARGEST) | x.isinf()
        nodes = self.layers(self.scale(x.masked_fill(is_huge, 0)))
        return nodes.masked_fill(is_huge.any(-1, keepdim=True), math.nan)

    def checked(self, x):
        """The output nodes, unless a row is refused."""
        nodes = self(x)
        if nodes.isnan().any():
            raise ValueError(f"x holds a number that is infinite, or beyond {{LARGEST}}")
        return nodes
{predictions}'''

_VALUES = '''
    def predict(self, x):
        """For each row its value, or a row of values if there are several OUTPUTS."""
{}.detach().squeeze(-1)
'''

_EXPOSURE = """\
exposure = x[..., {at}]
if not (exposure > 0).all():
    raise ValueError(f"the exposure {{INPUTS[{at}]!r}} must be above 0")
"""

_CLASSES = '''
    def predict(self, x):
        """For each row, its label's index in CLASSES."""
        return {}

    def predict_proba(self, x):
        """Rows by CLASSES."""
{}
'''


def _predictions(network: Network, recipe: Recipe) -> str:
    """The methods that take the output nodes through the loss's link."""
    target, first = network.target, ["y = self.checked(x)"]
    loss, nodes = recipe.loss, [variable() for _ in range(target.width)]
    names = {node: f"y[..., {index}]" for index, node in enumerate(nodes)}
    if exposure := variable() if target.exposure else None:
        first += _EXPOSURE.format(at=network.exposure_place).splitlines()
        names[exposure] = "exposure"
    roots = chances(nodes, loss) if target.labels else values(nodes, loss, exposure)
    lines, texts = statements(roots, names, TORCH)
    stacked = listed("return torch.stack([", texts, "], -1)", 8)
    body = f"{indented([*first, *lines], 2)}\n{stacked}"
    if not target.labels:
        return _VALUES.format(body)
    of_two = f"(self.checked(x)[..., 0] > {recipe.cut}).long()"
    return _CLASSES.format(of_two if target.width == 1 else "self.checked(x).argmax(-1)", body)


def _scaling_source(kind: str, count: int) -> str:
    x, settings = variable(), [variable() for _ in range(count)]
    names = {x: "x"} | {each: f"p[{index}]" for index, each in enumerate(settings)}
    lines, (result,) = statements([SHAPES[kind](admitted(x, settings), settings[3:])], names, TORCH)
    doc = '"""p holds the value for an empty cell, the ends of the domain, then the rest."""'
    return f"def {kind}(x, p):\n{indented([doc, *lines, f'return {result}'])}"


def _scaling_code(network: Network) -> tuple[list[str], list[str], dict[str, Any]]:
    """Definitions, a call for each module that scales some channels, and their tables."""
    alike: dict[str, list[int]] = {}
    for index, channel in enumerate(network.channels):
        is_class = network.inputs[channel.input].categories
        alike.setdefault(f"category_{index}" if is_class else channel.scaling.kind, []).append(
            index
        )
    definitions, calls, tables = [], [], {}
    for key, indices in alike.items():
        channels, name = [network.channels[index] for index in indices], f"SCALE_{key.upper()}"
        column = network.inputs[channels[0].input]
        if column.categories:
            codes = class_codes(column)
            tables[name] = {"input": channels[0].input, "codes": codes}
            definitions.append(_CATEGORY)
            calls.append(f"Category(**{name})")
        else:
            settings = [each.scaling.parameters for each in channels]
            tables[name] = {"inputs": [each.input for each in channels], "settings": settings}
            definitions += [_SCALE, _scaling_source(key, len(settings[0]))]
            calls.append(f"Scale({key}, **{name})")
    order = np.argsort([index for indices in alike.values() for index in indices]).tolist()
    return list(dict.fromkeys(definitions)), calls, {"ORDER": order, **tables}


def _code(
    network: Network, points: np.ndarray, in_use: np.ndarray | None, recipe: Recipe
) -> tuple[list[str], dict[str, Any]]:
    """The module's definitions and its tables. Only the tables hold any of the user's text."""
    target = network.target
    layer_definitions, layer_tables = layers_code(layers_of(network.wiring, points, in_use))
    scale_definitions, calls, scale_tables = _scaling_code(network)
    scalings = listed("self.scalings = nn.ModuleList([", calls, "])", 8)
    fences = {each.name: each.fence for each in network.inputs}
    names = {
        "INPUTS": network.given_names,
        "LEVELS": {each.name: list(each.categories) for each in network.inputs if holds_text(each)},
        "FENCES": [fences.get(name, NO_FENCE) for name in network.given_names],
        "OUTPUTS": list(target.names),
        "CLASSES": labels_of(target),
    }
    whole = _NETWORK.format(scalings=scalings, predictions=_predictions(network, recipe))
    definitions = [whole, *layer_definitions, *scale_definitions, cell_readers()]
    return definitions, names | scale_tables | layer_tables


def torch_source(
    network: Network, points: np.ndarray, in_use: np.ndarray | None, recipe: Recipe
) -> str:
    """A stand-alone torch file. `points` is in the wiring's order; `in_use` has a bool by edge."""
    docstring = _DOCSTRING + "".join(f"{note}\n" for note in input_notes(network))
    return python_file(docstring, _IMPORTS, *_code(network, points, in_use, recipe))


def torch_module(
    network: Network, points: np.ndarray, in_use: np.ndarray | None, recipe: Recipe
) -> Any:
    """An instance of the class that `torch_source` writes. The tables go in as values, not text."""
    definitions, tables = _code(network, points, in_use, recipe)
    return _instance(python_file(_DOCSTRING, _IMPORTS, definitions, {}), tables)


def layers_module(layers: Layers) -> Any:
    """An instance of the class that `layers_source` writes."""
    return _instance(layers_source(layers), {})


def _instance(code: str, tables: dict[str, Any]) -> Any:
    require("torch", "torch")
    # Register a named module, so that pickle can find the class and a debugger its source.
    name = f"qkanc_torch_{blake2b(code.encode(), digest_size=8).hexdigest()}"
    if name not in sys.modules:
        linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
        home = ModuleType(name)
        exec(compile(code, name, "exec"), vars(home))
        sys.modules[name] = home
    namespace = vars(sys.modules[name])
    namespace |= tables
    return namespace["KAN"]()


def trained(fitted: Fitted) -> tuple[Network, np.ndarray, np.ndarray, Recipe]:
    """The arguments of `torch_source` and `torch_module` for a trained model."""
    in_use = fitted.lattice.edges_in_use(fitted.network.wiring)
    return fitted.averaged.network, fitted.averaged.points, in_use, fitted.recipe


def untrained(driver: Driver) -> tuple[Network, np.ndarray, None, Recipe]:
    """As `trained`, but with the random control points that training starts from."""
    task, wiring = driver.task, driver.task.network.wiring
    seed = derive(task.recipe.seed, "start")
    start = random_start(driver.first_objective, Lattice.declared(wiring), seed)
    averaged = with_averages(task.network, wiring.to_points(start), trust_shares=False)
    return averaged.network, averaged.points, None, task.recipe


def point_order(wiring: Wiring) -> np.ndarray:
    """Each control point's index in the module's parameters, once flattened and concatenated."""
    layers = point_places(wiring)
    places = np.concatenate([group.points.ravel() for layer in layers for group in layer])
    return np.argsort(places)[-wiring.size :]
