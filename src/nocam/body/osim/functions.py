"""The functions of one coordinate that OpenSim's joints are made of."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

Function = Callable[[np.ndarray], np.ndarray]


def polynomial(coefficients: Float[np.ndarray, " power"]) -> Function:
    """The highest power comes first."""
    return lambda x: np.polyval(coefficients, x)


def scaled(function: Function, factor: float) -> Function:
    return lambda x: factor * function(x)


def composed(outer: Function, inner: Function) -> Function:
    return lambda x: outer(inner(x))


def piecewise_linear(x: Float[np.ndarray, " knot"], y: Float[np.ndarray, " knot"]) -> Function:
    slopes = np.diff(y) / np.diff(x)
    return _extended(lambda at: np.interp(at, x, y), x, slopes[0], slopes[-1])


def simm_spline(x: Float[np.ndarray, " knot"], y: Float[np.ndarray, " knot"]) -> Function:
    """Forsythe, Malcolm and Moler's cubic: at each end it has the third derivative of the cubic through four knots."""
    if len(x) == 2:
        return piecewise_linear(x, y)
    widths = np.diff(x)
    chords = np.diff(y) / widths
    # The unknowns are the second derivatives over 6.
    matrix = np.diag(np.r_[-widths[0], 2 * (widths[:-1] + widths[1:]), -widths[-1]])
    matrix += np.diag(widths, 1) + np.diag(widths, -1)
    thirds = np.diff(np.diff(chords) / (x[2:] - x[:-2])) / (x[3:] - x[:-3]) if len(x) > 3 else np.zeros(1)
    bends = np.linalg.solve(matrix, np.r_[thirds[0] * widths[0] ** 2, np.diff(chords), -thirds[-1] * widths[-1] ** 2])
    slopes, cubics = chords - widths * (2 * bends[:-1] + bends[1:]), np.diff(bends) / widths

    def inside(at: np.ndarray) -> np.ndarray:
        piece = x[1:-1].searchsorted(at)
        past = at - x[piece]
        return y[piece] + past * (slopes[piece] + past * (3 * bends[piece] + past * cubics[piece]))

    return _extended(inside, x, slopes[0], chords[-1] + widths[-1] * (bends[-2] + 2 * bends[-1]))


def _extended(inside: Function, knots: np.ndarray, slope_before: float, slope_after: float) -> Function:
    """Straight on, beyond the knots."""

    def function(at: np.ndarray) -> np.ndarray:
        within = np.clip(at, knots[0], knots[-1])
        return inside(within) + (at - within) * np.where(at < within, slope_before, slope_after)

    return function
