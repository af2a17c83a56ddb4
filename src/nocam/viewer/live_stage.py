"""A stage of one frame, which each new pose replaces."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion, Pose
from nocam.viewer.stage import Stage, floor_under

_FOLLOW = 0.04  # the share of the way to the person that the view moves at each pose
_SAME_HEIGHT = 0.03


def _motion(pose: Pose, points: np.ndarray | None) -> Motion:
    arrays: dict[str, Any] = {name: value[None] for name, value in vars(pose).items() if isinstance(value, np.ndarray)}
    frames = None if points is None else np.zeros(len(points), int)
    return Motion(pose.skeleton, np.array([pose.time]), points=points, point_frames=frames, **arrays)


class LiveStage(Stage):
    def __init__(self, pose: Pose, points: np.ndarray | None, earlier: LiveStage | None = None) -> None:
        """The sensors of an `earlier` stage stay on the body, as lost ones."""
        if earlier and pose.sensors is not None:
            pose = replace(pose, sensors=pose.sensors | np.isin(np.arange(len(pose.sensors)), earlier.worn))
        super().__init__(_motion(pose, points), "live")
        self._height = pose.skeleton.height

    def suits(self, pose: Pose) -> bool:
        """False once a sensor has joined, or the estimate of the person's height has moved."""
        joined = pose.sensors is not None and pose.sensors.sum() > pose.sensors[self.worn].sum()
        return not joined and abs(pose.skeleton.height - self._height) < _SAME_HEIGHT

    def put(self, pose: Pose | None, points: np.ndarray | None) -> None:
        """None is nobody."""
        self.present = np.array([pose is not None])
        if pose is not None:
            self.motion = _motion(pose, points)
            floor = floor_under(self.motion)
            self._path += (np.where(rot.Y, floor, pose.positions[0]) - self._path) * _FOLLOW
            self._path[:, 1] = np.minimum(self._path[:, 1], floor)  # never over the feet
