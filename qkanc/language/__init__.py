"""The front end: from the text of a model file to a checked Spec."""

from qkanc.language.checker import check_file, check_text
from qkanc.language.notation import Expression
from qkanc.language.reopening import evaluate_builtin, evaluate_data
from qkanc.language.scope import Scope

__all__ = ["Expression", "Scope", "check_file", "check_text", "evaluate_builtin", "evaluate_data"]
