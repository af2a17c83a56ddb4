"""A radar recording with the true pose in every frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.radar.recording import RadarRecording

if TYPE_CHECKING:
    from jaxtyping import Float, Int


@dataclass(frozen=True, eq=False)
class Labelled:
    recording: RadarRecording
    """Its mounting has a height, unless the labels are relative to the pelvis and so say nothing of position."""
    keypoints: Float[np.ndarray, "frame 17 3"]
    """In the world."""
    subject: int = -1
    """-1 where unknown."""
    toes: Float[np.ndarray, "frame 2 3"] | None = None
    """Left and right, which MARS's own error figure includes."""

    def __len__(self) -> int:
        return len(self.keypoints)

    def frames_in(self, time: Float[np.ndarray, " tracked"]) -> Int[np.ndarray, " frame"]:
        """For each label, the nearest frame of a motion that was tracked from this recording."""
        return np.interp(self.recording.time, time, np.arange(len(time))).round().astype(int)

    def cut(self, start: int, stop: int) -> Labelled:
        whole, starts = self.recording, self.recording.starts[start : stop + 1]
        part = replace(
            whole, time=whole.time[start:stop], points=whole.points[starts[0] : starts[-1]], starts=starts - starts[0]
        )
        return Labelled(
            part, self.keypoints[start:stop], self.subject, None if self.toes is None else self.toes[start:stop]
        )
