"""The kernels that a model's pass over the rows runs, as one LLVM module."""

import llvmlite.binding as llvm

from qkanc.kernels.curve_loops import curve_kernel
from qkanc.kernels.scaler import scaling_kernel
from qkanc.kernels.sparse_gram import gram_kernel
from qkanc.kernels.stack import stack_of
from qkanc.kernels.statistics import gram_kernel_of
from qkanc.training.task import Task


def kernel_listing(task: Task) -> str:
    if task.has_statistics:
        sources = gram_kernel_of(task.network, task.recipe.weight is not None).sources
    else:
        layers = stack_of(task.network.wiring).layers
        sources = [scaling_kernel().source, gram_kernel().source] + [
            curve_kernel(group.curve, group.width, name).source
            for layer in layers
            for group in layer.groups
            for name in ("forward", "pull_back", "gradient", "jacobian")
        ]
    whole = llvm.parse_assembly("")
    for index, source in enumerate(dict.fromkeys(sources)):
        module = llvm.parse_assembly(source)
        for function in module.functions:
            if not function.is_declaration:
                function.name = f"{function.name}.{index}"
        whole.link_in(module)
    return str(whole)
