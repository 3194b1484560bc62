"""Hidden curves as polynomials in torch: far fewer operations than their basis functions take."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from qkanc.curves import Curve
from qkanc.curves.basis import basis_matrix
from qkanc.curves.bspline import BSpline

# Up to this degree, powers are as good as the basis in float32.
_HIGHEST_POWER = 4


def quick_form(curve: Curve) -> Callable[[Any, Any], Any] | None:
    """A fast way to evaluate a layer of these curves, or None if there is none.

    It is a function of points (sources, points, targets) and nodes (rows, sources).
    """
    if isinstance(curve, BSpline) and curve.degree <= _HIGHEST_POWER:
        # One more piece at each end is the straight line in which it goes on.
        starts = range(-1, curve.intervals + 1)
        pieces = [_powers(curve, curve.degree, start, curve.intervals) for start in starts]
        return partial(_spline, torch.cat(pieces), curve.intervals)
    if (degree := curve.polynomial_degree) and degree <= _HIGHEST_POWER:
        return partial(_polynomial, _powers(curve, degree, 0, 1))
    return None


def _powers(curve: Curve, degree: int, start: int, intervals: int) -> Any:
    """The matrix from control points to the coefficients within one interval."""
    along = np.linspace(0, 1, degree + 1)
    values = basis_matrix(curve, (start + along) / intervals)
    form = np.linalg.solve(np.vander(along, increasing=True), values)
    return torch.tensor(form.round(10), dtype=torch.float32)


def _polynomial(form: Any, points: Any, nodes: Any) -> Any:
    constant, linear, *higher = (form @ points).unbind(1)
    total, power = torch.addmm(constant.sum(0), nodes, linear), nodes
    for coefficients in higher:
        power = power * nodes
        total = torch.addmm(total, power, coefficients)
    return total


def _spline(form: Any, intervals: int, points: Any, nodes: Any) -> Any:
    (rows, sources), pieces = nodes.shape, intervals + 2
    position = nodes * intervals
    start = position.detach().floor().clamp_(-1, intervals).nan_to_num_()
    places = start.long() + torch.arange(1, sources * pieces, pieces)
    table = (form @ points).view(sources * pieces, -1)
    picked = table.index_select(0, places.flatten()).view(rows, sources, -1, points.shape[2])
    *lower, total = picked.unbind(2)
    along = (position - start).unsqueeze(-1)
    for coefficients in reversed(lower):
        total = torch.addcmul(coefficients, total, along)
    return total.sum(1)
