"""The kinds of curve. To add one, write its file and list it in `CURVES`."""

from qkanc.curves.bezier import Bezier
from qkanc.curves.bspline import BSpline, Polyline
from qkanc.curves.categories import Categories
from qkanc.curves.curve import Curve, Window
from qkanc.curves.fourier import Fourier
from qkanc.curves.gaussian import Gaussian

CURVES: tuple[type[Curve], ...] = (Bezier, BSpline, Fourier, Gaussian)

__all__ = [
    "CURVES",
    "BSpline",
    "Bezier",
    "Categories",
    "Curve",
    "Fourier",
    "Gaussian",
    "Polyline",
    "Window",
]
