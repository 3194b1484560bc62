"""The kernels that a model's pass over the rows runs, as one LLVM module."""

import llvmlite.binding as llvm

from qkanc.kernels.curve_loops import forward, gradient, jacobian, pull_back
from qkanc.kernels.scaler import scaling_kernel
from qkanc.kernels.sparse_gram import gram_kernel
from qkanc.kernels.stack import stack_of
from qkanc.statistics.sums import gram_kernel_of
from qkanc.training.task import Task


def kernel_listing(task: Task) -> str:
    if task.has_statistics:
        kernels = gram_kernel_of(task.network, task.recipe.weight is not None).kernels
    else:
        kernels = [scaling_kernel(), gram_kernel()] + [
            loop(group.curve, group.width)
            for layer in stack_of(task.network.wiring).layers
            for group in layer.groups
            for loop in (forward, pull_back, gradient, jacobian)
        ]
    whole = llvm.parse_assembly("")
    for index, kernel in enumerate(dict.fromkeys(kernels)):
        module = llvm.parse_assembly(kernel.source())
        for function in module.functions:
            if not function.is_declaration:
                function.name = f"{function.name}.{index}"
        whole.link_in(module)
    return str(whole)
