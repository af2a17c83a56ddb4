"""Labelled recordings taken apart for training: each point as a place on a limb, plus the radar's error.

Whatever is then done to the skeleton, its points can be put back on it with real errors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nocam.body.keypoint_shape import ANKLES, SPOTS, stature
from nocam.radar.axes import measured, panning, turned, world_from_radar
from nocam.radar.beams import to_beams
from nocam.radar.estimator import ANKLE_HEIGHT
from nocam.radar.labelled import Labelled
from nocam.radar.locator import Locator, Sighting, pad
from nocam.radar.recording import Mounting

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

_ERRORS = np.array([0.15, 0.3, 0.06], np.float32)
"""How far a point typically lies from its limb: sideways, upward and in range, in metres."""
_BLOCK = 256
Seen = list[tuple[int, Sighting]]
"""Frame numbers, each with what the locator saw."""
_LONGEST_GAP = 1.0
_SMOOTHING, _SKIN = 0.2, 0.07
"""In seconds, of a path that is taken from the cloud; and in metres, from the cloud back to the bones."""


@dataclass(frozen=True, eq=False)
class Echoes:
    """Stretches of frames in which the person was found, end to end. Places are relative to the radar."""

    keypoints: Float[np.ndarray, "frame 17 3"]
    centre: Float[np.ndarray, "frame 3"]
    spot: Int[np.ndarray, "frame point"]
    values: Float[np.ndarray, "frame 5 point"]
    """The point's beams less those of its spot, then Doppler and intensity."""
    mask: Bool[np.ndarray, "frame point"]
    time: Float[np.ndarray, " frame"]
    frames: Int[np.ndarray, " stretch"]
    subject: Int[np.ndarray, " stretch"]
    height: Float[np.ndarray, " stretch"]
    stature: Float[np.ndarray, " stretch"]
    label_shift: Float[np.ndarray, " stretch"]
    """How far toward +X the labels lie from the points. It is not in `keypoints`, so that they can be mirrored."""
    unplaced: Bool[np.ndarray, " stretch"]
    """Whether the labels were relative to the pelvis, so that their place and the radar's height are guesses."""


def sightings(labelled: Labelled) -> list[Seen]:
    """The frames that the tracker would give the network, in unbroken stretches."""
    recording, locator = labelled.recording, Locator()
    points, mounting = measured(recording)
    points = turned(points, world_from_radar(mounting.tilt))
    stretches: list[Seen] = []
    last = -np.inf
    for frame, time in enumerate(recording.time.tolist()):
        sighting = locator.step(time, points[recording.starts[frame] : recording.starts[frame + 1]])
        if sighting and not sighting.held:
            if sighting.new or time - last > _LONGEST_GAP:
                stretches.append([])
            stretches[-1].append((frame, sighting))
            last = time
    return [stretch for stretch in stretches if len(stretch) > 1]


def take_apart(found: Sequence[tuple[Labelled, Seen]]) -> Echoes:
    beside = [_sideways(labelled, seen) for labelled, seen in found if _is_placed(labelled)]
    shift = float(np.concatenate(beside).mean()) if beside else 0.0
    parts = [
        _stretch(labelled, seen, shift) if _is_placed(labelled) else _on_the_cloud(labelled, seen)
        for labelled, seen in found
    ]
    joined: dict[str, Any] = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Echoes)
    }
    return Echoes(**joined)


def _is_placed(labelled: Labelled) -> bool:
    return labelled.recording.mounting is not None and labelled.recording.mounting.height is not None


def _on_the_cloud(labelled: Labelled, seen: Seen) -> Echoes:
    """For labels that are relative to the pelvis: they are stood on a floor, with the trunk behind the points."""
    frames, centre = [frame for frame, _ in seen], np.array([sighting.centre for _, sighting in seen])
    period = np.diff(labelled.recording.time[frames]).mean()
    keypoints = labelled.keypoints - labelled.keypoints[:, :1]
    path = gaussian_filter1d(centre, _SMOOTHING / period, axis=0, mode="nearest")
    path += _SKIN * path / np.linalg.norm(path, axis=-1, keepdims=True)
    path[:, 1] = ANKLE_HEIGHT - np.median(keypoints[frames][:, ANKLES, 1].min(1))
    keypoints[frames] += path[:, None]
    mounting = Mounting(float(path[0, 1] - centre[:, 1].mean()))
    placed = Labelled(replace(labelled.recording, mounting=mounting), keypoints, labelled.subject)
    return replace(_stretch(placed, seen, 0), unplaced=np.array([True]))


def _body(labelled: Labelled, seen: Seen) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, keypoints relative to the radar, and how likely each spot is to reflect: moving limbs give more points."""
    mounting, frames = labelled.recording.mounting, [frame for frame, _ in seen]
    assert mounting and mounting.height is not None
    keypoints = (labelled.keypoints[frames] - np.array([0, mounting.height, 0], np.float32)) @ panning(mounting.pan)
    time = labelled.recording.time[frames]
    speed = np.linalg.norm(np.gradient(SPOTS @ keypoints, time, axis=0), axis=-1)
    return time, keypoints, (speed + 0.05).astype(np.float32)


def _sideways(labelled: Labelled, seen: Seen) -> Float[np.ndarray, " frame"]:
    """By how much the labels lie beside the cloud, as they do when two sensors stand side by side."""
    _, keypoints, brightness = _body(labelled, seen)
    return np.average(keypoints[..., 0] @ SPOTS.T, 1, brightness) - [sighting.centre[0] for _, sighting in seen]


def _stretch(labelled: Labelled, seen: Seen, shift: float) -> Echoes:
    time, keypoints, brightness = _body(labelled, seen)
    keypoints[..., 0] -= shift
    points, mask = pad([sighting.points for _, sighting in seen])
    spots = SPOTS @ keypoints
    spot_beams, beams = to_beams(np.moveaxis(spots, -1, 0)), to_beams(np.moveaxis(points[..., :3], -1, 0))
    spot = np.zeros(mask.shape, np.int16)
    for start in range(0, len(time), _BLOCK):
        block = slice(start, start + _BLOCK)
        errors = (beams[:, block, :, None] - spot_beams[:, block, None]) / _ERRORS[:, None, None, None]
        errors[:2] *= beams[2, block, :, None]
        spot[block] = ((errors**2).sum(0) / 2 - np.log(brightness[block, None])).argmin(-1)
    errors = beams - np.take_along_axis(spot_beams, spot[None], -1)
    assert labelled.recording.mounting
    return Echoes(
        keypoints,
        np.array([sighting.centre for _, sighting in seen], np.float32),
        spot,
        np.stack([*errors, points[..., 3], points[..., 4]], axis=1),
        mask,
        time - time[0],
        np.array([len(time)]),
        np.array([labelled.subject]),
        np.array([labelled.recording.mounting.height], np.float32),
        np.array([np.median(stature(keypoints))], np.float32),
        np.array([shift], np.float32),
        np.array([False]),
    )
