"""The table of a cross-validation."""

from qkanc.model.cross_validation import CrossValidation
from qkanc.report.results import shown_figures
from qkanc.report.terminal import show, table

_DEALINGS = {
    "random": "random folds",
    "grouped": "random folds, with copies of a row together",
    "in order": "folds in order, each trained on the rows before it",
    "in reverse": "folds in order, each trained on the rows below it",
}


def show_folds(found: CrossValidation, classes: bool) -> None:
    mean, spread, trivial = found.mean, found.spread, found.trivial
    rows = [(key, mean[key], spread[key], trivial[key]) for key in shown_figures([mean], classes)]
    title = f"Cross-validation ({len(found.folds)} {_DEALINGS[found.dealing]})"
    show(table(title, ["metric", "mean", "spread", "trivial model"], rows), "")
