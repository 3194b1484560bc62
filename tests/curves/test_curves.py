import numpy as np
import pytest
from scipy.interpolate import BPoly
from scipy.interpolate import BSpline as ScipySpline

from qkanc.curves import Bezier, BSpline, Fourier, Gaussian
from qkanc.curves.basis import basis_matrix
from qkanc.curves.gaussian import WIDTH
from qkanc.encodings import Binary, DomainWall, Radix2, Unary

T = np.linspace(-0.7, 1.6, 47)


@pytest.mark.parametrize("degree", [1, 2, 7])
def test_bezier_is_scipys_bernstein_polynomial(degree):
    expected = BPoly(np.eye(degree + 1)[:, None, :], [0, 1])(T)
    np.testing.assert_allclose(basis_matrix(Bezier(degree), T), expected, atol=1e-12)


@pytest.mark.parametrize(("intervals", "degree"), [(1, 2), (5, 3), (4, 4), (9, 5)])
def test_bspline_is_scipys_inside_and_straight_outside(intervals, degree):
    knots = np.arange(-degree, intervals + degree + 1) / intervals
    spline = ScipySpline(knots, np.eye(intervals + degree), degree)
    inside = np.clip(T, 0, 1)
    expected = spline(inside) + spline(inside, 1) * (T - inside)[:, None]
    np.testing.assert_allclose(basis_matrix(BSpline(intervals, degree), T), expected, atol=1e-12)


def test_silu_is_the_last_basis_function():
    np.testing.assert_allclose(basis_matrix(BSpline(base="silu"), T)[:, -1], T / (1 + np.exp(-T)))


def test_fourier_has_cosines_and_sines():
    waves = [wave(2 * np.pi * k * T) for k in (1, 2, 3) for wave in (np.cos, np.sin)]
    expected = np.column_stack([np.ones_like(T), *waves])
    np.testing.assert_allclose(basis_matrix(Fourier(3, period=1), T), expected, atol=1e-12)


def test_gaussians_are_normalised_even_far_away():
    bumps = np.exp(-0.5 * ((T[:, None] * 4 - np.arange(5)) / WIDTH) ** 2)
    np.testing.assert_allclose(basis_matrix(Gaussian(5), T), bumps / bumps.sum(1, keepdims=True))
    np.testing.assert_allclose(basis_matrix(Gaussian(5), np.array([1e6])), [[0, 0, 0, 0, 1]])


@pytest.mark.parametrize(
    "encoding", [Binary(3), Radix2(-2, 1), Radix2(-1, 1, True), Unary(5), DomainWall(4)]
)
def test_every_level_has_valid_bits(encoding):
    for level in range(encoding.level_count):
        bits = encoding.encode(level)
        assert encoding.empty_level + np.dot(bits, encoding.weights) == level
        assert all(bits[first] <= bits[second] for first, second in encoding.implications)
