"""Giving the IMUs' poses their corrections.

A bend holds, for each joint, its turn in the radar's world (4) and the share of its uncertainty that is left (1).
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion, Pose
from nocam.body.skeleton import JOINT_NAMES

if TYPE_CHECKING:
    from jaxtyping import Float

    Bend = Float[np.ndarray, "*time 24 5"]

UNBENT = np.tile(np.append(rot.IDENTITY, np.float32(1)), (len(JOINT_NAMES), 1))
HOLD, _FADE = 0.3, 0.7
"""Seconds for which a bend is kept if no radar frame follows, and in which it is then lost."""
_QUATERNION = np.arange(5) < 4
Posed = TypeVar("Posed", Motion, Pose)


def blended(start: Bend, end: Bend, share: np.ndarray | float) -> Bend:
    """The short way round. Quaternions are left a little short."""
    end = np.where((rot.dot(start[..., :4], end[..., :4]) < 0) & _QUATERNION, -end, end)
    return start + (end - start) * np.asarray(share, np.float32)[..., None, None]


def faded(bend: Bend, seconds: np.ndarray | float) -> Bend:
    """So long from the nearest radar frame."""
    return bend if np.all(seconds <= HOLD) else blended(bend, UNBENT, -np.expm1(np.minimum(HOLD - seconds, 0) / _FADE))


def posed(
    imu: Posed,
    world: Float[np.ndarray, "*time 24 4"],
    place: np.ndarray | complex,
    heading: np.ndarray | float,
    bend: Bend,
) -> Posed:
    """`world` are its world rotations. It stays as far above the floor as it was. Signs of rotations may flip."""
    skeleton, turn = imu.skeleton, rot.about(rot.Y, np.asarray(heading, np.float32))
    world = rot.multiply(rot.normalise(bend[..., :4]), rot.multiply(turn[..., None, :], world))
    positions = skeleton.positions(world)
    height = skeleton.lowest(imu.positions) - skeleton.lowest(positions)
    positions += np.array([place.imag, height, place.real], np.float32).T[..., None, :]
    return replace(
        imu, rotations=skeleton.to_local(world), positions=positions, keypoints=keypoints_of(positions),
        uncertainty=None if imu.uncertainty is None else imu.uncertainty * bend[..., 4],
    )  # fmt: skip
