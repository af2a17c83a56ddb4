"""A motion for training or evaluation, with what its data set knows besides."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.motion import Motion
from nocam.imu.recording import ImuFrames

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

    from nocam.body.osim.model import OsimModel


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    subject: str
    motion: Motion
    solver: str = ""
    """How the source was solved, such as "asf"; sources that share one share their quirks."""
    glitches: Bool[np.ndarray, " time"] | None = None
    sensors: ImuFrames | None = None
    """What real sensors recorded at the motion's times, calibrated."""
    travels: bool = True
    """False if the pelvis's path is unknown, and the motion stays on one spot."""
    skin: Float[np.ndarray, "vertex 3"] | None = None
    """With a body model: its vertices in the T-pose, about the pelvis."""
    osim: OsimModel | None = None
    """The model that the motion's `coordinates` were measured on."""

    @property
    def seconds(self) -> float:
        return len(self.motion) / self.motion.fps

    def cut(self, frames: slice) -> Clip:
        return replace(
            self,
            motion=self.motion.cut(frames),
            glitches=None if self.glitches is None else self.glitches[frames],
            sensors=None if self.sensors is None else self.sensors.cut(frames),
        )
