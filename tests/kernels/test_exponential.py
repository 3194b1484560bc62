import numpy as np
from llvmlite import ir

from qkanc.kernels.emitter import LANES, Function
from qkanc.kernels.jit import address, compile_module


def test_the_inline_exponential_agrees_with_numpy_everywhere():
    module = ir.Module("exponential")
    with Function(module, "run", "nrr") as function:
        count, source, result = function.arguments
        with function.loop(count, step=LANES) as index:
            result[index] = source.vector(index).exp()
    edges = [-np.inf, -800.0, 0.0, -0.0, 1e-300, 800.0, np.inf, np.nan]
    values = np.concatenate([np.linspace(-708, 709, 4000), np.linspace(-2, 2, 4000), edges])
    results = np.empty_like(values)
    compile_module(module)["run"](len(values), address(values), address(results))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(results, np.exp(values), rtol=5e-16)
