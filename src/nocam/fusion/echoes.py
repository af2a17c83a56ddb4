"""The wearer's own points in a radar frame. They are in the world's axes, with the radar at the origin."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.radar.locator import BODY, STILL, beside, in_range, thinned

if TYPE_CHECKING:
    from jaxtyping import Float

_REACH = 1.0
_FASTEST = 10.0
_ENOUGH = 8


class Echoes(NamedTuple):
    points: Float[np.ndarray, "point 5"]
    """Those that move, or have no Doppler, within the wearer's reach."""
    on_body: int
    middle: complex
    """The place on the floor of those on the body."""
    stir: float
    """The standard deviation of their Doppler speeds. NaN if there are too few."""


def echoes_about(centre: tuple[float, float, float], cloud: Float[np.ndarray, "point 5"]) -> Echoes:
    cloud, distance = in_range(cloud)
    beyond, right = beside(centre, cloud, distance)
    off = np.where(np.abs(cloud[:, 3]) < STILL, np.inf, np.hypot(beyond, right))
    body, place = np.flatnonzero(off < BODY), complex(centre[2], centre[0])
    points, count = cloud[thinned(np.flatnonzero(off < _REACH), distance)], len(body)
    if not count:
        return Echoes(points, 0, place, math.nan)
    level = max(abs(place), 0.1)
    farther = float(beyond[body].sum()) / count * min(math.hypot(*centre) / level, 2)
    middle = place + place / level * complex(farther, -float(right[body].sum()) / count)
    speeds = cloud[body, 3].clip(-_FASTEST, _FASTEST)
    variance = float(speeds @ speeds) / count - (float(speeds.sum()) / count) ** 2
    return Echoes(points, count, middle, math.sqrt(abs(variance)) if count >= _ENOUGH else math.nan)
