"""Bringing labels from another system onto a radar's clock and into its world.

The yardstick is what a model makes of the radar's points, so the labels inherit that model's offset.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize, signal

from nocam.body import rotations as rot
from nocam.body.keypoint_metrics import best_rotation
from nocam.body.keypoint_shape import ANKLES, named
from nocam.body.motion import Motion
from nocam.body.timing import bracket, even_times
from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Float

MIN_SECONDS = 10.0
_LONGEST_GAP = 0.5
_FIRST, _SECOND = (named("pelvis", "head", "knee", "ankle", "elbow", "wrist")[ends] for ends in np.triu_indices(10, 1))
_CANDIDATES, _FIT_FRAMES = 12, 2000
_UPRIGHT = np.cos(np.radians(15))
_ANKLE_ON_FLOOR = (0.03, 0.2)


@dataclass(frozen=True, eq=False)
class Labels:
    source: str
    time: Float[np.ndarray, " time"]
    keypoints: Float[np.ndarray, "time 17 3"]
    """Finite, in metres, in any right-handed axes."""

    def at(self, time: Float[np.ndarray, " wanted"]) -> tuple[Float[np.ndarray, "wanted 17 3"], np.ndarray]:
        """Interpolated keypoints, and whether there are labels near enough on both sides."""
        before, after, weight = bracket(self.time, time)
        known = (time > self.time[0] - 0.01) & (time < self.time[-1] + 0.01)
        known &= self.time[after] - self.time[before] <= _LONGEST_GAP
        return self.keypoints[before] + weight[:, None, None] * (self.keypoints[after] - self.keypoints[before]), known


@dataclass(frozen=True, eq=False)
class Alignment:
    offset: float
    """Seconds to add to the labels' clock."""
    rotation: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, " 3"]
    """Added after the rotation."""
    agreement: float
    """The correlation of the two movements once aligned: 1 is perfect."""

    def apply(self, labels: Labels) -> Labels:
        keypoints = (labels.keypoints @ self.rotation.T + self.shift).astype(np.float32)
        return Labels(labels.source, labels.time + self.offset, keypoints)


def align_labels(labels: Labels, tracked: Motion) -> Alignment:
    assert tracked.keypoints is not None and tracked.present is not None
    radar = Labels("the radar", tracked.time[tracked.present], tracked.keypoints[tracked.present])
    for series in labels, radar:
        if len(series.time) < 2 or len(series.time) * np.median(np.diff(series.time)) < MIN_SECONDS:
            raise NocamError(f"{series.source} shows a person for under {MIN_SECONDS:g} s. Record both for longer.")
    stride = len(radar.time) // _FIT_FRAMES + 1

    def pairs(offset: float) -> tuple[np.ndarray, np.ndarray]:
        theirs, known = labels.at(radar.time[::stride] - offset)
        return theirs[known], radar.keypoints[::stride][known]

    def disagreement(offset: float) -> float:
        theirs, ours = pairs(offset)
        if len(ours) < 3:
            return 2.0
        theirs = theirs @ _rotation(theirs, ours).T
        return 1 - float(
            np.sum(rot.normalise((theirs - theirs.mean(0)).ravel()) * rot.normalise((ours - ours.mean(0)).ravel()))
        )

    rough = min(_likely_offsets(labels, radar, tracked.fps), key=disagreement)
    fine = optimize.minimize_scalar(
        lambda change: disagreement(rough + change), bounds=(-0.25, 0.25), options={"xatol": 1e-3}
    )
    if fine.fun > 1:
        raise NocamError(f"{labels.source} matches the capture at no clock offset. Check that they belong together.")
    theirs, ours = pairs(rough + fine.x)
    rotation = _rotation(theirs, ours)
    theirs = theirs @ rotation.T
    shift = (ours - theirs).mean((0, 1))
    their_ankles, our_ankles = (np.median(keypoints[:, ANKLES, 1].min(1)) for keypoints in (theirs, ours))
    shift[1] = 0 if _ANKLE_ON_FLOOR[0] < their_ankles < _ANKLE_ON_FLOOR[1] else our_ankles - their_ankles
    return Alignment(float(rough + fine.x), rotation, shift, 1 - float(fine.fun))


def _likely_offsets(labels: Labels, radar: Labels, fps: float) -> Float[np.ndarray, " candidate"]:
    """The peaks of the cross-correlation of what no rigid transform changes: distances within the body, and speed."""

    def invariants(series: Labels) -> np.ndarray:
        keypoints, known = series.at(even_times(series.time[0], series.time[-1], fps))
        distances = np.linalg.norm(keypoints[:, _FIRST] - keypoints[:, _SECOND], axis=-1)
        speed = np.linalg.norm(np.gradient(keypoints.mean(1), axis=0), axis=-1) * fps
        both = np.column_stack([distances, speed])
        return (both - both[known].mean(0)) * known[:, None]

    ours, theirs = invariants(radar), invariants(labels)
    match = signal.fftconvolve(ours, theirs[::-1], axes=0).sum(1)
    peaks = np.union1d(signal.find_peaks(match)[0], match.argmax())
    best = peaks[np.argsort(-match[peaks])[:_CANDIDATES]]
    best = best[match[best] >= 0.7 * match[best[0]]] if match[best[0]] > 0 else best
    return radar.time[0] - labels.time[0] + (best - (len(theirs) - 1)) / fps


def _rotation(theirs: Float[np.ndarray, "time 17 3"], ours: Float[np.ndarray, "time 17 3"]) -> Float[np.ndarray, "3 3"]:
    """If one of the labels' axes comes out nearly vertical, it is taken to be exactly so."""
    source, goal = (keypoints.reshape(-1, 3) - keypoints.mean((0, 1)) for keypoints in (theirs, ours))
    rotation = best_rotation(source, goal)
    up = np.where(np.abs(rotation[1]) > _UPRIGHT, np.sign(rotation[1]), 0)
    if not up.any():
        return rotation
    return rot.to_matrix(rot.shortest_arc(rotation @ up, rot.Y)) @ rotation
