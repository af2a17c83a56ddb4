"""Tracking people with a radar, frame by frame."""

from __future__ import annotations

import math
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoint_fit import NEAREST_KEYPOINT, fit_skeleton
from nocam.body.motion import Pose
from nocam.body.skeleton import Skeleton
from nocam.errors import NocamError, NocamWarning
from nocam.radar.estimator import People
from nocam.radar.recording import Mounting
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

    from nocam.files import PathLike

_skeleton = lru_cache(maxsize=256)(Skeleton.from_height)


class RadarTracker:
    """People's poses from a radar's point clouds. A height that is not given, theirs or the radar's, is estimated.

    The first time that the input is unlike the model's training data, it warns with a `NocamWarning`.
    """

    def __init__(
        self, height: float | None = None, mounting: Mounting | None = None, model: Model | PathLike | None = None
    ) -> None:
        self._people = People(load_model(model, "radar"), height, mounting or Mounting())
        self._time, self._warned = -math.inf, False

    @property
    def radar_height(self) -> float:
        """Metres above the floor: as given, or as estimated so far."""
        return self._people.estimators[0].radar_height

    def step(self, time: float, points: ArrayLike) -> list[Pose]:
        """A pose for each person, maybe none. Their `person` stays the same while they are in view.

        `points` has a row for each point, in the radar's own axes: x right, y forward, z up, Doppler, intensity.
        The last one or two columns may be NaN or left out.
        """
        if not self._time < time < math.inf:
            after = f" after {self._time:g} s" if self._time > -math.inf else ""
            raise NocamError(
                f"The time is {time:g} s{after}. Expected seconds that ascend; to go back, start a new tracker."
            )
        found = self._people.advance(np.array([time], float), [as_cloud(points)])
        self._time = time
        poses = []
        for number, one in found.items():
            estimator = self._people.estimators[number]
            if not self._warned and (notes := estimator.verdict.notes):
                self._warned = True
                warnings.warn(notes[0], NocamWarning, stacklevel=2)
            rotations, positions = fit_skeleton(one.keypoints, estimator.height)
            joints = rotations[0], positions[0], None, one.uncertainty[0, NEAREST_KEYPOINT], one.keypoints[0]
            poses.append(Pose(_skeleton(estimator.height), float(time), *joints, person=number))
        return poses


def as_cloud(points: ArrayLike) -> Float[np.ndarray, "point 5"]:
    expected = "Expected a row for each point: x, y, z, and optionally Doppler and intensity."
    try:
        with np.errstate(over="ignore"):
            given = np.asarray(points, np.float32)
    except (TypeError, ValueError) as error:
        raise NocamError(f"The points are not an array of numbers. {expected}") from error
    if given.size == 0:
        return np.zeros((0, 5), np.float32)
    if given.ndim != 2 or not 3 <= given.shape[1] <= 5:
        raise NocamError(f"The points have the shape {given.shape}. {expected}")
    cloud = np.full((len(given), 5), np.nan, np.float32)
    cloud[:, : given.shape[1]] = given
    return cloud
