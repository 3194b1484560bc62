"""Text to Spec."""

from qkanc.language.checker import check_file, check_text
from qkanc.language.notation import Expression
from qkanc.language.scope import Scope

__all__ = ["Expression", "Scope", "check_file", "check_text"]
