"""scikit-learn estimators over the compiler."""

from qkanc.base.extras import require

require("sklearn", "sklearn")

from qkanc.sklearn.estimators import KANClassifier, KANRegressor  # noqa: E402

__all__ = ["KANClassifier", "KANRegressor"]
