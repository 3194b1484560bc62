"""Small models, one of each kind of BQM, and the files that a build makes of them."""

from functools import cache

import highspy
import numpy as np

import qkanc

_LAYER = "layer 1 -> 1 {{ curve = bezier({}); encoding = {} }}"
_LAYERS = {
    "flat": _LAYER.format(2, "binary(2, range = [-2 * unit, 2 * unit])"),
    "deep": _LAYER.format(1, "radix2(0, 0)") + ";" + _LAYER.format(1, "binary(2, range = [-1, 1])"),
    "walls": _LAYER.format(1, "domain_wall(3, range = [-1, 1])"),
    "window": _LAYER.format(2, "binary(2)"),
}


def source(kind):
    return f"""
    param unit = 1
    data {{ train = sample() {{ x ~ grid(0, 1, 40); y = unit * sin(5 * x) }} }}
    model {{ inputs x in [0, 1]; outputs y; {_LAYERS[kind]} }}
    minimize {"huber" if kind == "window" else "mse"}(train)
    """


@cache
def problem_of(kind, unit=1):
    return qkanc.compile(source=source(kind), params={"unit": unit})


def every_assignment(count):
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1


def highs_with(paths):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readOptions(paths["highs"]) == highspy.HighsStatus.kOk
    assert highs.readModel(paths["lp"]) == highspy.HighsStatus.kOk
    return highs


def proven(highs):
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()
