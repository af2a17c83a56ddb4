"""Finding the person among clutter and ghosts, and knowing when nobody is there.

Points are levelled here: the world's axes, with the radar at the origin and looking along -Z.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from math import atan2, exp, hypot, radians
from typing import TYPE_CHECKING

import numpy as np

from nocam.radar.axes import USUAL_HEIGHT
from nocam.radar.furniture import Furniture

if TYPE_CHECKING:
    from jaxtyping import Float, Int

MAX_POINTS = 64
"""The most points of one frame that the network sees."""
_SPREAD = np.arange(MAX_POINTS)
HOLD_SECONDS = 60.0
"""How long someone who returns no points is taken to be standing still."""
USUAL_SPOT = np.array([0, -2], np.float32)
"""Where the network's window on the floor (X, Z) lies until the person drags it away."""
_LEASH = 0.45
_ECHO_HEIGHT, _HEIGHT_SLACK = 1.3, 0.18
"""The middle of a standing person's cloud lies about this far above the floor, give or take."""
REACH, BODY, _TRUNK = 1.3, 0.7, 0.4
_NEAREST, _FARTHEST = 0.3, 50.0
STILL = 0.02
_RECENT_SECONDS, _RECENT_POINTS = 1.0, 128
_FOUND_POINTS, _FOUND_SHARE, _FOUND_RADIUS, _FOUND_SPREAD = 8, 0.3, 0.5, 0.07
FOLLOW_SECONDS, _SPEED_SECONDS, _QUIET_SECONDS, _STEADY_SECONDS = 0.3, 1.0, 1.0, 0.7
_AIM_SECONDS, _AIM_FEW, _COAST_SECONDS = 0.12, 4, 1.0
"""The aim takes on a full cloud in the first of these times, at half that pace with so few points, and slows down in
the second."""
HELD_AFTER = 0.35
STEADY_POINTS, STEADY_SHARE = 3, 0.7
"""A body in motion gives so many points in this share of its frames. Ghosts and false points come and go."""
_LEAVING_SPEED, _EDGE = 0.6, radians(55)


@dataclass(frozen=True, eq=False)
class Sighting:
    """The person in one frame."""

    points: Float[np.ndarray, "point 5"]
    """Those within their reach."""
    centre: tuple[float, float, float]
    """The middle of their cloud, a little smoothed."""
    speed: float
    """Of the centre over the floor."""
    silence: float
    """Seconds since they last moved."""
    new: bool
    """True in the frame in which they were found."""

    @property
    def held(self) -> bool:
        return self.silence > HELD_AFTER


class Locator:
    """Follows one person. Only points that move, or that have no Doppler, count as a sign of life.

    The centre is smooth, and so lags a runner by more than a body's width. Points are therefore chosen about an aim,
    which keeps up. Places on the floor are X + iZ.
    """

    def __init__(self) -> None:
        self._centre: tuple[float, float, float] | None = None
        self._aim = self._pace = self._velocity = 0j
        self._time = self._heard = -np.inf
        self._weight = self._watched = self._plenty = 0.0
        self._leaving = self._settled = False
        self._furniture = Furniture()
        self._strays: deque[tuple[float, np.ndarray]] = deque()

    @property
    def lost(self) -> bool:
        """Few points come, and the person was not seen to stop: they are probably not here."""
        return self._plenty < STEADY_SHARE * self._watched and not self._settled

    def step(self, time: float, points: Float[np.ndarray, "point 5"]) -> Sighting | None:
        return self.take(time, *in_range(points))

    def take(self, time: float, points: Float[np.ndarray, "point 5"], distance: np.ndarray) -> Sighting | None:
        """`step` for what `in_range` gave."""
        elapsed, self._time = time - self._time, time
        if not self._centre and not len(points):
            return None
        still = np.abs(points[:, 3]) < STILL
        moving = ~still

        if self._centre and time - self._heard > HOLD_SECONDS:
            self._centre = None
        new = False
        if self._centre:
            self._coast(elapsed, time - self._heard)
            off = self.offsets(points, distance)
            own = moving & (off < BODY)
            count = int(np.count_nonzero(own))
            # A lone point is noise, unless it carries on from others.
            heard = count >= (1 if time - self._heard <= _QUIET_SECONDS else STEADY_POINTS)
            if heard:
                self._follow(own.dot(points[:, :3]).tolist(), count, elapsed)
                self._heard = time
            self._judge(count >= STEADY_POINTS, elapsed)
            moving &= ~own
        if not self._centre or not heard or 3 * count < np.count_nonzero(moving):
            self._strays.append((time, points[:, :3].compress(moving, 0)))
        else:
            self._strays.clear()
        if self._strays and self._search(time):
            new, off = True, self.offsets(points, distance)
        if not self._centre:
            return None

        silence = time - self._heard
        if silence > _QUIET_SECONDS and (self._leaving or at_edge(self._centre)):
            self._centre = None
            return None
        near = off < REACH
        aside = (near & still & (off > _TRUNK)).nonzero()[0]
        near[aside] = ~self._furniture.among(time, points.take(aside, 0)[:, :3])
        kept = thinned(near.nonzero()[0], distance)
        return Sighting(points.take(kept, 0), self._centre, abs(self._velocity), silence, new)

    def offsets(self, points: Float[np.ndarray, "point 5"], distance: np.ndarray) -> Float[np.ndarray, " point"]:
        """How far points are from the person."""
        assert self._centre
        return np.hypot(*beside((self._aim.real, self._centre[1], self._aim.imag), points, distance))

    def _judge(self, plenty: bool, elapsed: float) -> None:
        assert self._centre
        gain = 1 - exp(-min(elapsed, HELD_AFTER) / _STEADY_SECONDS)
        self._watched += gain * (1 - self._watched)
        self._plenty += gain * (plenty - self._plenty)
        if plenty and self._plenty >= STEADY_SHARE:
            self._leaving = min(abs(self._pace), abs(self._velocity)) > _LEAVING_SPEED
            self._settled = not self._leaving and not at_edge(self._centre)

    def _coast(self, elapsed: float, silence: float) -> None:
        assert self._centre
        if silence > HELD_AFTER and not self._leaving:
            self._aim, self._pace = complex(*self._centre[::2]), 0j
        kept = exp(-elapsed / _COAST_SECONDS)
        self._aim, self._pace = self._aim + self._pace * _COAST_SECONDS * (1 - kept), self._pace * kept

    def _follow(self, sums: list[float], count: int, elapsed: float) -> None:
        assert self._centre
        x, y, z = (total / count for total in sums)
        miss, gain = complex(x, z) - self._aim, (1 - exp(-elapsed / _AIM_SECONDS)) * count / (count + _AIM_FEW)
        self._aim, self._pace = self._aim + gain * miss, self._pace + gain**2 / (2 - gain) * miss / elapsed

        self._weight = self._weight * exp(-elapsed / FOLLOW_SECONDS) + count
        gain, (old_x, old_y, old_z) = count / (self._weight + 2), self._centre
        step = gain * complex(x - old_x, z - old_z)
        self._centre = old_x + step.real, old_y + gain * (y - old_y), old_z + step.imag
        self._velocity += (1 - exp(-elapsed / _SPEED_SECONDS)) * (step / elapsed - self._velocity)

    def _search(self, time: float) -> bool:
        """Start on a cluster among the recent points that belong to nobody, if it is dense and as big as a body."""
        oldest = self._strays[0][0]
        while self._strays[0][0] < time - _RECENT_SECONDS:
            self._strays.popleft()
        if self._centre and time - oldest < _RECENT_SECONDS:
            return False
        recent = np.concatenate([points for _, points in self._strays])
        if len(recent) < _FOUND_POINTS:
            return False
        # The newest that are enough, since a runner's spread out over a second.
        recent = recent[-max(_RECENT_POINTS, len(self._strays[-1][1])) :]
        recent = recent[:: (len(recent) - 1) // _RECENT_POINTS + 1]
        x, z = recent[:, 0], recent[:, 2]
        close = (x[:, None] - x) ** 2 + (z[:, None] - z) ** 2 < _FOUND_RADIUS**2
        enough = max(_FOUND_POINTS, _FOUND_SHARE * len(recent))
        while (counts := close.sum(1)).max() >= enough:
            members = close[counts.argmax()].copy()
            if np.linalg.norm(recent[members].std(0)) > _FOUND_SPREAD:
                self._centre = tuple(recent[members].mean(0).tolist())
                self._aim, self._pace, self._velocity = complex(*self._centre[::2]), 0j, 0j
                self._heard, self._weight = time, float(_FOUND_POINTS)
                self._watched, self._plenty, self._leaving, self._settled = 0.0, 0.0, False, False
                self._strays.clear()
                return True
            close[:, members] = False  # a fan, or a reflector seen without Doppler
        return False


def beside(
    place: tuple[float, float, float], points: Float[np.ndarray, "point 5"], distance: Float[np.ndarray, " point"]
) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " point"]]:
    """How far points lie beyond a place, and to the radar's right of it. Elevation is too noisy to judge by."""
    x, _, z = place
    level = max(hypot(x, z), _NEAREST)
    return distance - hypot(*place), points[:, 2] * (x / level) - points[:, 0] * (z / level)


def thinned(rows: Int[np.ndarray, " row"], distance: Float[np.ndarray, " point"]) -> Int[np.ndarray, " kept"]:
    """At most `MAX_POINTS` of the rows, spread evenly over range."""
    if len(rows) <= MAX_POINTS:
        return rows
    return rows[distance[rows].argsort()[_SPREAD * (len(rows) - 1) // (MAX_POINTS - 1)]]


def at_edge(centre: tuple[float, float, float]) -> bool:
    return abs(atan2(centre[0], -centre[2])) > _EDGE


def in_range(points: Float[np.ndarray, "point 5"]) -> tuple[Float[np.ndarray, "kept 5"], Float[np.ndarray, " kept"]]:
    """The points that a radar could have seen, and their distances."""
    with np.errstate(over="ignore", invalid="ignore"):
        distance = np.sqrt(np.vecdot(points[:, :3], points[:, :3]))
    valid = (distance > _NEAREST) & (distance < _FARTHEST)  # false for NaN too
    return points.compress(valid, 0), distance[valid]


def drag(anchor: Float[np.ndarray, "*batch 2"], centre: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
    """The network's window moves only as far as it must, so that it stands still while someone stays on the spot."""
    return np.minimum(np.maximum(anchor, centre - _LEASH), centre + _LEASH)


def guess_height(cloud_y: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch"]:
    """A first value for the radar's height, from how far above the radar the cloud lies. The pose then refines it."""
    above_usual = _ECHO_HEIGHT - cloud_y - USUAL_HEIGHT
    return USUAL_HEIGHT + above_usual * np.minimum(np.maximum(np.abs(above_usual) / _HEIGHT_SLACK - 1, 0), 1)


def pad(clouds: list[Float[np.ndarray, "_ 5"]], size: int = MAX_POINTS) -> tuple[np.ndarray, np.ndarray]:
    """Clouds as one (frame, size, 5) array, and which of its rows are points."""
    points, mask = np.zeros((len(clouds), size, 5), np.float32), np.zeros((len(clouds), size), bool)
    for frame, cloud in enumerate(clouds):
        points[frame, : len(cloud)], mask[frame, : len(cloud)] = cloud, True
    return points, mask
