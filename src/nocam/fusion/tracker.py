"""Tracking IMUs and a radar together, frame by frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nocam.body.motion import Pose
from nocam.body.skeleton import DEFAULT_HEIGHT
from nocam.fusion.fuser import Fuser
from nocam.fusion.link import Sighting
from nocam.fusion.wearer import Registration
from nocam.imu.denoiser import CONDITIONAL, PRIOR
from nocam.imu.tracker import ImuTracker
from nocam.radar.axes import LEVEL, turned, world_from_radar
from nocam.radar.recording import Mounting
from nocam.radar.tracker import RadarTracker, as_cloud
from nocam.runtime.model import load_model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nocam.files import PathLike


def models(model: PathLike | None) -> tuple[PathLike | None, PathLike | None, PathLike | None]:
    """For the IMUs, the radar and their fusion: a model file replaces the shipped one of its own kind."""
    kind = model and load_model(model, "imu", PRIOR, CONDITIONAL, "radar", "fusion").description["kind"]
    if kind == "radar":
        return None, model, None
    return (None, None, model) if kind == "fusion" else (model, None, None)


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
        for_imus, for_radar, for_fusion = models(model)
        super().__init__(DEFAULT_HEIGHT if height is None else height, calibrated, pose, for_imus)
        self.radar = RadarTracker(height, mounting, for_radar)
        self._level = world_from_radar(mounting.tilt, mounting.pan) if mounting else LEVEL
        self._fuser = Fuser(self.skeleton, load_model(for_fusion, "fusion"))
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
        cloud = as_cloud(points)
        sightings = [Sighting.of(one) for one in self.radar.step(time, cloud)]
        self._fuser.see(time, sightings, turned(cloud, self._level), self.radar.radar_height)

    def pose(self, time: float) -> Pose:
        """The pose at `time`, from the samples and clouds with times up to it."""
        pose = super().pose(time)
        if not pose.present:
            return pose
        if self._fused is None or self._fused.time != time:
            self._fused = self._fuser.fuse(pose)
        return self._fused
