"""Between a radar's axes and the world's."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.radar.recording import Mounting, RadarRecording

if TYPE_CHECKING:
    from jaxtyping import Float

USUAL_HEIGHT, MAX_HEIGHT = 1.0, 20.0
LEVEL = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)
"""Takes a level radar's axes (right, forward, up) to the world's."""


def check_mounting(mounting: Mounting) -> Mounting:
    if mounting.height is not None and not 0 <= mounting.height <= MAX_HEIGHT:
        raise NocamError(f"The radar's height is {mounting.height:g}. Expected metres, from 0 to {MAX_HEIGHT:g}.")
    for name, angle, limit in ("tilt", mounting.tilt, 90), ("pan", mounting.pan, 360):
        if not abs(np.degrees(angle)) <= limit:
            raise NocamError(f"The radar's {name} is {np.degrees(angle):g}°. Expected at most {limit}° either way.")
    return mounting


@lru_cache(maxsize=16)
def world_from_radar(tilt: float, pan: float = 0.0) -> Float[np.ndarray, "3 3"]:
    return (rot.to_matrix(rot.multiply(rot.about(rot.Y, pan), rot.about(rot.X, -tilt))) @ LEVEL).astype(np.float32)


@lru_cache(maxsize=16)
def panning(pan: float) -> Float[np.ndarray, "3 3"]:
    """From the axes of a radar that has been levelled to the world's."""
    return world_from_radar(0.0, pan) @ LEVEL.T


def turned(points: Float[np.ndarray, "point 5"], matrix: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "point 5"]:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.concatenate([points[:, :3] @ matrix.T, points[:, 3:]], axis=1)


def in_world(points: Float[np.ndarray, "point 5"], mounting: Mounting, height: float) -> Float[np.ndarray, "point 5"]:
    """From the axes of a radar that is `height` above the floor."""
    world = turned(points, world_from_radar(mounting.tilt, mounting.pan))
    world[:, 1] += height
    return world


def measured(recording: RadarRecording, given: Mounting | None = None) -> tuple[Float[np.ndarray, "point 5"], Mounting]:
    """The points in the radar's own axes, with whatever the device applied undone, and the mounting to apply.

    `given` overrides the recording's mounting, except that a missing height is taken from the recording.
    """
    points, own = recording.points, recording.mounting or Mounting()
    if recording.floor_referenced:
        height = USUAL_HEIGHT if own.height is None else own.height
        lowered = points - np.array([0, 0, height, 0, 0], np.float32)
        points, own = turned(lowered, world_from_radar(own.tilt, own.pan).T @ LEVEL), replace(own, height=height)
    mounting = given or own
    return points, check_mounting(replace(mounting, height=own.height) if mounting.height is None else mounting)
