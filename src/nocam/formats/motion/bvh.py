"""BVH out: centimetres, degrees, Y up, and a T-pose at zero rotation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.presence import last_seen
from nocam.body.skeleton import JOINT_NAMES, Skeleton
from nocam.body.timing import blocks, frame_rate
from nocam.files import atomic_write
from nocam.formats.motion.decimals import BLOCK, decimal_rows

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.files import PathLike

_CENTIMETRES = 100
_TIPS = {"head": 0.095, "foot": 0.035, "hand": 0.055}  # beyond the last joint, as a share of height


def write_bvh(motion: Motion, path: PathLike, names: Sequence[str] = JOINT_NAMES) -> None:
    """BVH cannot leave a frame out: where nobody is present, the last pose stays."""
    order: list[int] = []
    hierarchy = list(_joint_lines(motion.skeleton, names, 0, order))
    frame_time = 1 / frame_rate(motion)
    header = ["HIERARCHY", *hierarchy, "MOTION", f"Frames: {len(motion)}", f"Frame Time: {frame_time:.10f}", ""]
    shown, previous = last_seen(motion), None
    with atomic_write(path) as file:
        file.write("\n".join(header).encode())
        for block in blocks(len(motion), BLOCK):
            angles = _without_jumps(_zxy_angles(motion.rotations[shown[block]][:, order]), previous)
            previous = angles[-1:]
            root = motion.positions[shown[block], 0] * _CENTIMETRES
            file.write(decimal_rows([(root, 3), (np.degrees(angles), 3)], " "))


def _joint_lines(skeleton: Skeleton, names: Sequence[str], joint: int, order: list[int]) -> Iterator[str]:
    """The joint and all below it, which are added to `order` as they come."""

    def offset(metres: np.ndarray) -> str:
        return "\tOFFSET " + " ".join(f"{value:.4f}" for value in metres * _CENTIMETRES)

    order.append(joint)
    name, is_root = skeleton.joint_names[joint], joint == 0
    yield from (
        f"{'ROOT' if is_root else 'JOINT'} {names[joint]}",
        "{",
        offset(skeleton.offsets[joint] * (not is_root)),
    )
    yield f"\tCHANNELS {'6 Xposition Yposition Zposition' if is_root else '3'} Zrotation Xrotation Yrotation"
    children = np.flatnonzero(skeleton.parents == joint)
    for child in children.tolist():
        yield from ("\t" + line for line in _joint_lines(skeleton, names, child, order))
    if not len(children):
        part = name.split("_")[-1]
        direction = {"head": rot.Y, "foot": rot.Z}.get(part, rot.normalise(skeleton.offsets[joint]))
        yield from ("\tEnd Site", "\t{", "\t" + offset(direction * _TIPS[part] * skeleton.height), "\t}")
    yield "}"


def _zxy_angles(wxyz: Float[np.ndarray, "time joint 4"]) -> Float[np.ndarray, "time joint 3"]:
    """The angles of Rz Rx Ry, from half-angle sums, which stay exact at gimbal lock."""
    w, x, y, z = np.moveaxis(wxyz, -1, 0)
    total, difference = np.arctan2(z + y, w + x), np.arctan2(z - y, w - x)
    about_x = 2 * np.arctan2(np.hypot(z + y, w + x), np.hypot(z - y, w - x)) - np.pi / 2
    return _wrapped(np.stack([total + difference, about_x, total - difference], -1, dtype=float))


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))


def _without_jumps(angles: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
    """Equivalent angles that an animation tool can interpolate, also when a knee bends past 90° or the body spins."""
    first = angles[:1] if previous is None else previous
    angles = np.concatenate([first, angles])
    other = angles * [1, -1, 1] + np.pi
    stay, switch = (np.abs(_wrapped(option[1:] - angles[:-1])).sum(-1, keepdims=True) for option in (angles, other))
    chosen = np.concatenate([first, np.where(np.logical_xor.accumulate(switch < stay), other[1:], angles[1:])])
    return chosen[1:] - 2 * np.pi * np.rint(np.diff(chosen, axis=0) / (2 * np.pi)).cumsum(0)
