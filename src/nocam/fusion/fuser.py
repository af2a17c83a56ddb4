"""Live fusion: each of the IMUs' poses, gliding toward what the radar's frames so far have made of them."""

from __future__ import annotations

import cmath
import math
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Pose
from nocam.body.skeleton import Skeleton
from nocam.fusion.combiner import Combiner
from nocam.fusion.history import History
from nocam.fusion.link import Sighting
from nocam.fusion.movement import on_floor
from nocam.fusion.posing import HOLD, UNBENT, blended, faded, posed
from nocam.fusion.wearer import Fix, Registration, Wearer
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from jaxtyping import Float

# Chosen on the validation subjects.
_GLIDE, _BENDING = 0.15, 0.1
"""Seconds in which the path and the limbs take on a radar frame."""
_SLIP_SECONDS = 0.25
"""Over which the error of the IMUs' velocity is measured."""
_FASTEST_SHIFT, _FASTEST_TURN = 2.0, 3.0
"""Metres and radians a second at which the body moves to where it was found to be."""
_STALE, _MOST_WAITING = 1.0, 4096


class _Course(NamedTuple):
    """From `time` on, the body follows the IMUs' steps from `place`, and makes up for `miss` and `swing`."""

    time: float
    origin: complex
    """Where the IMUs had the body then."""
    place: complex
    heading: float
    miss: complex = 0j
    swing: float = 0.0

    def at(self, time: float, origin: complex) -> tuple[complex, float]:
        """The place and the heading."""
        shifted = min((time - self.time) / max(abs(self.miss) / _FASTEST_SHIFT, _GLIDE), 1)
        swung = min((time - self.time) / max(abs(self.swing) / _FASTEST_TURN, _GLIDE), 1)
        place = self.place + cmath.rect(1, self.heading) * (origin - self.origin) + self.miss * shifted
        return place, self.heading + self.swing * swung


class Fuser:
    """Poses stay in the IMUs' world until the radar has found the wearer, and then glide into the radar's."""

    def __init__(self, skeleton: Skeleton, model: Model) -> None:
        self._skeleton, self._model = skeleton, model
        self._waiting: deque[tuple[float, list[Sighting], np.ndarray, float]] = deque(maxlen=_MOST_WAITING)
        self._course, self._bends = _Course(-math.inf, 0j, 0j, 0.0), (UNBENT, UNBENT)
        self._found, self._slip = (-math.inf, 0j, 0j), 0j
        self._rotations = UNBENT[:, :4]
        self.restart()

    def restart(self) -> None:
        """The IMUs were calibrated anew, so their world has another heading."""
        self._history = History(self._skeleton)
        self._wearer, self._combiner = Wearer(self._history), Combiner(self._history, self._model, ahead=False)

    @property
    def registration(self) -> Registration | None:
        return self._wearer.registration

    def see(
        self, time: float, sightings: list[Sighting], cloud: Float[np.ndarray, "point 5"], radar_height: float
    ) -> None:
        """Queue a radar frame, as `Wearer.find` takes it."""
        self._waiting.append((time, sightings, cloud, radar_height))

    def fuse(self, imu: Pose) -> Pose:
        """The IMU tracker's next pose, with the radar's frames up to its time."""
        now, origin = imu.time, complex(on_floor(imu.positions[0]))
        world = self._skeleton.to_world(imu.rotations)
        self._history.extend(imu, world)
        while self._waiting and self._waiting[0][0] - min(self._wearer.delay, 0) <= now + 1e-6:
            frame = self._waiting.popleft()
            if frame[0] >= now - _STALE and (fix := self._wearer.find(*frame)):
                self._steer(fix, now, origin)
        pose = posed(imu, world, *self._course.at(now, origin), self._bend(now))
        self._rotations = np.where(rot.dot(self._rotations, pose.rotations) < 0, -pose.rotations, pose.rotations)
        return replace(pose, rotations=self._rotations)

    def _bend(self, now: float) -> np.ndarray:
        since = now - self._course.time
        return faded(blended(*self._bends, since / _BENDING) if since < _BENDING else self._bends[1], since)

    def _steer(self, fix: Fix, now: float, origin: complex) -> None:
        times, places, bends = self._combiner.correct([fix])
        time, found, then = float(times[0]), complex(places[0]), complex(on_floor(self._history.keypoints(times)[0, 0]))
        (last_time, last_found, last_origin), self._found = self._found, (time, found, then)
        if fix.fresh:
            self._slip = 0j
        else:
            gained, seconds = found - last_found - fix.turn * (then - last_origin), max(time - last_time, 0)
            self._slip += (gained - self._slip * seconds) / (_SLIP_SECONDS + seconds)
        wanted = found + fix.turn * (origin - then) + self._slip * min(now + _GLIDE - time, HOLD)
        place, heading = self._course.at(now, origin)
        swing = cmath.phase(fix.turn * cmath.rect(1, -heading))
        self._bends = self._bend(now), bends[0]
        self._course = _Course(now, origin, place, heading, wanted - place, swing)
