"""When a known motion touches the ground."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import FOOT_POINTS

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

PLANTED_SPEED = 0.3
"""m/s. A heel or toe slower than this is in contact, as in DiffusionPoser."""
LOWEST_STEP = 0.1
"""Metres. A smaller change in the height of the ground is taken for noise."""
SLOWEST_BELT = 0.25
_SUPPORT_SPEED, _SUPPORT_BAND = 0.6, 0.05
_FALL, _FALL_SECONDS = -6.0, 0.05


def speeds(positions: Float[np.ndarray, "*batch time joint 3"], fps: float) -> Float[np.ndarray, "*batch time joint"]:
    return np.linalg.norm(np.gradient(positions, axis=-3), axis=-1) * fps


def foot_contacts(
    positions: Float[np.ndarray, "*batch time joint 3"], fps: float, feet: Int[np.ndarray, " 4"] = FOOT_POINTS
) -> Bool[np.ndarray, "*batch time 4"]:
    return speeds(positions[..., feet, :], fps) < PLANTED_SPEED


def belt_velocity(
    feet: Float[np.ndarray, "time point 3"], bearing: Bool[np.ndarray, "time point"], fps: float
) -> Float[np.ndarray, " 3"]:
    """The velocity of the ground under the feet: zero, but for a treadmill or a motion held in place."""
    velocity = np.median(np.gradient(feet, axis=0)[bearing], axis=0) * fps * (1 - rot.Y)
    return velocity * (np.linalg.norm(velocity) > SLOWEST_BELT)


def treadmill(motion: Motion) -> Float[np.ndarray, " 3"]:
    """`belt_velocity` without contacts: the lowest heel or toe bears the body, while it is low."""
    feet = motion.positions[:, FOOT_POINTS]
    heights = feet[..., 1] - motion.skeleton.depths[FOOT_POINTS]
    lowest = heights.min(1, keepdims=True)
    return belt_velocity(feet, (heights == lowest) & (lowest <= np.median(lowest)), motion.fps)


def rise_in_a_second(heights: Float[np.ndarray, "row time"], fps: float) -> Float[np.ndarray, "row time"]:
    """Over the second around each frame."""
    span = max(round(fps / 2), 1)
    padded = np.pad(heights, [(0, 0), (span, span)], mode="edge")
    return padded[:, 2 * span :] - padded[:, : -2 * span]


def climbing(motion: Motion) -> Bool[np.ndarray, " time"]:
    """Whether the body is going up or down steps: within a second, its ground and its pelvis rise or fall together."""
    pelvis = motion.positions[:, 0, 1]
    heights = np.stack([motion.skeleton.lowest(motion.positions) - clearance(motion), pelvis])
    rise = rise_in_a_second(heights, motion.fps)
    return (rise.min(0) > LOWEST_STEP) | (rise.max(0) < -LOWEST_STEP)


def clearance(motion: Motion) -> Float[np.ndarray, " time"]:
    """The gap under the body, above whatever last bore it: zero except in flight, on stairs as on a floor."""
    heights = motion.positions[..., 1] - motion.skeleton.depths
    lowest = heights.min(-1)
    bearing = (heights < lowest[:, None] + _SUPPORT_BAND) & (speeds(motion.positions, motion.fps) < _SUPPORT_SPEED)
    # At the top of a jump the body is slow too, but in free fall.
    span = max(round(_FALL_SECONDS * motion.fps), 1)
    middle = np.pad(heights.mean(-1), span, mode="edge")
    falling = (middle[2 * span :] - 2 * middle[span:-span] + middle[: -2 * span]) * (motion.fps / span) ** 2 < _FALL
    borne = (bearing.any(-1) & ~falling) | (lowest == lowest.min())
    return np.maximum(lowest - np.interp(motion.time, motion.time[borne], lowest[borne]), 0).astype(np.float32)
