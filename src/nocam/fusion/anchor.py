"""What the fusion network is given, in tracking and in training: the IMUs' pose, set down among the radar's points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.fusion.echoes import Echoes
from nocam.fusion.history import History
from nocam.fusion.movement import on_floor, turned
from nocam.radar.locator import pad

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

_VELOCITY_SECONDS = 0.05
_SECONDS, _FEW = 0.25, 8
"""The anchor takes on a full cloud in this time, and one of so few points at half that pace."""


class Anchor:
    """A first place for the pelvis: it takes the IMUs' steps, and is drawn toward where the points put the body."""

    def __init__(self, place: complex) -> None:
        self._place = place
        self._last: tuple[float, complex] | None = None

    def inputs(
        self, history: History, time: Float[np.ndarray, " frame"], turn: Complex[np.ndarray, " frame"],
        echoes: Sequence[Echoes], radar_height: float,
    ) -> dict[str, np.ndarray]:  # fmt: skip
        """For the next frames. Times are the IMUs', and `turn` takes their world to the radar's.

        `scene` is the pelvis from the radar (3), the points' pull on it (3), the seconds since the last frame, the
        radar's height and the wearer's.
        """
        worn = history.at(time)
        origins = on_floor(worn.keypoints[:, 0])
        middles = turn * (on_floor(worn.keypoints.mean(1)) - origins)
        scene, heights = [], (radar_height, history.skeleton.height)
        columns = (values.tolist() for values in (time, turn, origins, middles, worn.keypoints[:, 0, 1]))
        for now, by, origin, middle, y, seen in zip(*columns, echoes, strict=True):
            before, came_from = self._last or (now, origin)
            seconds, place = max(now - before, 0), self._place + by * (origin - came_from)
            pull = (seen.middle - middle - place) * seen.on_body / (seen.on_body + _FEW)
            place -= pull * math.expm1(-seconds / _SECONDS)
            self._place, self._last = place, (now, origin)
            scene.append((place.imag, y - radar_height, place.real, pull.imag, 0, pull.real, seconds, *heights))
        points, mask = pad([seen.points for seen in echoes])
        steps = worn.keypoints - history.keypoints(time - _VELOCITY_SECONDS)
        heading = rot.about(rot.Y, np.angle(turn).astype(np.float32))
        return {
            "points": points,
            "mask": mask,
            "wxyz": rot.multiply(heading[:, None], rot.normalise(worn.wxyz)),
            "velocity": turned(steps / _VELOCITY_SECONDS, turn[:, None]),
            "uncertainty": worn.uncertainty,
            "sensors": worn.sensors,
            "scene": np.array(scene, np.float32),
        }
