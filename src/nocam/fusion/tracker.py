"""Tracking IMUs and a radar together, frame by frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.motion import Motion, Pose
from nocam.body.skeleton import DEFAULT_HEIGHT
from nocam.fusion.echoes import moving
from nocam.fusion.fuser import Fuser, Registration
from nocam.fusion.history import of_keypoints
from nocam.fusion.link import Sighting
from nocam.imu.denoiser import CONDITIONAL, PRIOR
from nocam.imu.tracker import ImuTracker
from nocam.radar.axes import LEVEL, turned, world_from_radar
from nocam.radar.recording import Mounting
from nocam.radar.tracker import RadarTracker
from nocam.runtime.model import load_model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nocam.files import PathLike

_MOST_WAITING = 4096


def models(model: PathLike | None) -> tuple[PathLike | None, PathLike | None]:
    """For the IMUs and for the radar: a model file replaces the shipped one of its own kind."""
    radar = model is not None and load_model(model, "imu", PRIOR, CONDITIONAL, "radar").description["kind"] == "radar"
    return (None, model) if radar else (model, None)


class FusedTracker(ImuTracker):
    """An `ImuTracker` that also takes a radar's clouds, on the same clock or up to half a second late.

    Once the radar has seen the wearer move, poses glide into its world.
    """

    def __init__(
        self,
        height: float | None = None,
        calibrated: bool = False,
        pose: str = "arms-down",
        mounting: Mounting | None = None,
        model: PathLike | None = None,
    ) -> None:
        for_imus, for_radar = models(model)
        super().__init__(DEFAULT_HEIGHT if height is None else height, calibrated, pose, for_imus)
        self.radar = RadarTracker(height, mounting, for_radar)
        self._level = world_from_radar(mounting.tilt, mounting.pan) if mounting else LEVEL
        self._fuser = Fuser(most_waiting=_MOST_WAITING)
        self._fused: Pose | None = None

    @property
    def registration(self) -> Registration | None:
        """The IMUs' world in the radar's, and the radar's delay. None until it has found the wearer."""
        return self._fuser.registration

    def recalibrate(self) -> None:
        super().recalibrate()
        self._fuser.restart()

    def see(self, time: float, points: ArrayLike) -> None:
        """Queue a cloud, as `RadarTracker.step` takes it."""
        sightings = []
        for one in self.radar.step(time, points):
            assert one.keypoints is not None and one.uncertainty is not None
            sightings.append(Sighting(one.person, one.keypoints, of_keypoints(one.uncertainty)))
        cloud = np.asarray(points, np.float32)
        with_doppler = cloud if cloud.ndim == 2 and cloud.shape[1] > 3 else np.zeros((0, 5), np.float32)
        self._fuser.see(time, sightings, moving(turned(with_doppler, self._level))[0])

    def pose(self, time: float) -> Pose:
        """The pose at `time`, from the samples and clouds with times up to it."""
        pose = super().pose(time)
        if not pose.present:
            return pose
        if self._fused is None or self._fused.time != time:
            arrays = {name: value[None] for name, value in vars(pose).items() if isinstance(value, np.ndarray)}
            self._fused = self._fuser.fuse(Motion(self.skeleton, np.array([time], float), **arrays))[0]  # type: ignore[arg-type]
        return self._fused
