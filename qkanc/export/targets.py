"""The languages that a model can be written in. Each writer is imported only when it is used."""

from qkanc.base.errors import InputError, suggest
from qkanc.model.fitted import Fitted


def source_in(language: str, fitted: Fitted, name: str, precision: str, digits: int) -> str:
    if language == "c":
        from qkanc.export.c_source import c_source

        return c_source(fitted, name, precision)
    if language == "torch":
        from qkanc.export.torch_module import torch_source, trained

        return torch_source(*trained(fitted))
    if language == "python":
        from qkanc.export.python_source import python_source

        return python_source(fitted)
    if language == "latex":
        from qkanc.export.formula_text import latex_source

        return latex_source(fitted, digits)
    hint = suggest(language, ["c", "torch", "python", "latex", "onnx", "scorecard"])
    raise InputError(f"a model cannot be exported to `{language}`", hint=hint)
