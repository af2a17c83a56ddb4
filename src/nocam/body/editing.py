"""Making motions: someone who stands, and other motions resampled, retargeted, moved or joined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import clearance
from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES, Skeleton, joints
from nocam.body.timing import blocks, bracket, even_times

if TYPE_CHECKING:
    from jaxtyping import Float

_BLOCK = 8192


def resample(motion: Motion, fps: float) -> Motion:
    """The same motion at another frame rate."""
    time = even_times(motion.time[0], motion.time[-1], fps)
    resampled = Motion.join([_at(motion, time[rows]) for rows in blocks(len(time), _BLOCK)])
    if motion.coordinates:
        resampled = replace(resampled, coordinates=_coordinates_at(motion, motion.coordinates, time))
    if motion.point_frames is None:
        return resampled
    frames = np.minimum(np.rint((motion.time[motion.point_frames] - time[0]) * fps).astype(int), len(time) - 1)
    return replace(resampled, points=motion.points, point_frames=frames)


def _neighbours(motion: Motion, time: Float[np.ndarray, " time"]) -> tuple[np.ndarray, ...]:
    """`bracket` within a motion, and the nearest frames."""
    before, after, weight = bracket(motion.time, time)
    nearest = np.where(weight < 0.5, before, after)
    if motion.present is not None:  # never blend a person with nobody
        edge = motion.present[before] != motion.present[after]
        before, after = np.where(edge, nearest, before), np.where(edge, nearest, after)
    return before, after, weight, nearest


def _coordinates_at(motion: Motion, coordinates: Mapping[str, np.ndarray], time: np.ndarray) -> dict[str, np.ndarray]:
    before, after, weight, nearest = _neighbours(motion, time)
    blended = {}
    for name, values in coordinates.items():
        change = values[after] - values[before]  # a quarter turn in one frame is an angle that wraps around
        blended[name] = np.where(np.abs(change) < np.pi / 2, values[before] + change * weight, values[nearest])
    return blended


def _at(motion: Motion, time: Float[np.ndarray, " time"]) -> Motion:
    before, after, weight, nearest = _neighbours(motion, time)
    arrays: dict[str, Any] = {}
    for name, array in motion.per_frame().items():
        share = weight.reshape(-1, *[1] * (array.ndim - 1))
        if name == "rotations":
            arrays[name] = rot.blend(array[before], array[after], share)
        else:
            arrays[name] = array[nearest] if array.dtype == bool else array[before] * (1 - share) + array[after] * share
    arrays.update(time=time, root=arrays.pop("positions")[:, 0])
    return Motion.from_rotations(motion.skeleton, person=motion.person, notes=motion.notes, **arrays)


def retarget(motion: Motion, skeleton: Skeleton, level: bool = True) -> Motion:
    """The same joint rotations on other bones, travelling as far as those legs would and standing on the floor.

    Unless `level`, they also climb as far as those legs would.
    """
    scale = skeleton.height / motion.skeleton.height
    relative = skeleton.positions(motion.world_rotations)
    hips = joints("hip")
    root = motion.positions[:, hips].mean(1) * scale - relative[:, hips].mean(1)
    if level:
        gap = clearance(motion) if len(motion) > 1 else np.zeros(1, np.float32)
    else:
        gap = motion.skeleton.lowest(motion.positions)
    root[:, 1] = gap * scale - skeleton.lowest(relative)
    return replace(
        motion, skeleton=skeleton, positions=relative + root[:, None], keypoints=None, points=None, point_frames=None,
        coordinates=None,
    )  # fmt: skip


def on_floor(motion: Motion, tolerance: float = 0.0) -> Motion:
    """The motion raised or lowered to the floor, unless it is, or starts, within `tolerance` metres of it."""
    lowest = motion.skeleton.lowest(motion.positions)
    gap = np.float32(np.quantile(lowest, 0.05))
    if abs(gap) <= tolerance or abs(lowest[0]) < tolerance:  # from there it may take the stairs
        return motion
    note = [f"Moved {'down' if gap > 0 else 'up'} by {abs(gap):.2f} m, onto the floor."] if tolerance else []
    return replace(motion, positions=motion.positions - gap * rot.Y, notes=(*motion.notes, *note))


def in_place(motion: Motion) -> Motion:
    """The same motion with the pelvis held above the origin, as on a treadmill. Its height and heading stay."""
    travel = motion.positions[:, :1] * (1 - rot.Y)
    moved: dict[str, Any] = {"positions": motion.positions - travel}
    if motion.keypoints is not None:
        moved["keypoints"] = motion.keypoints - travel
    if motion.points is not None:
        moved["points"] = motion.points - np.pad(travel[motion.point_frames, 0], [(0, 0), (0, 2)])
    if motion.coordinates:
        moved["coordinates"] = {
            **motion.coordinates,
            **{name: np.zeros(len(motion)) for name in ("pelvis_tx", "pelvis_tz")},
        }
    return replace(motion, **moved)


def standing_rotations(pose: str = "arms-down") -> Float[np.ndarray, "24 4"]:
    """Parent-relative rotations of someone upright on straight legs: "arms-down" or "t-pose"."""
    rotations = np.tile(rot.IDENTITY, (len(JOINT_NAMES), 1))
    if pose == "arms-down":  # relaxed arms hang a little off the body and a little bent
        rotations[joints("shoulder")] = rot.about(rot.Z, np.radians([-82, 82]))
        rotations[joints("elbow")] = rot.about(rot.Y, np.radians([-15, 15]))
    return rotations


def standing_world(pose: str = "arms-down") -> Float[np.ndarray, "24 4"]:
    """`standing_rotations` in the world."""
    return Skeleton.from_height().to_world(standing_rotations(pose))


def standing(skeleton: Skeleton, seconds: float, fps: float, pose: str = "arms-down") -> Motion:
    """Someone standing still at the origin."""
    time = even_times(0, seconds, fps)
    rotations = np.tile(standing_rotations(pose), (len(time), 1, 1))
    return retarget(Motion.from_rotations(skeleton, time, rotations, np.zeros((len(time), 3), np.float32)), skeleton)


def chain(motions: Sequence[Motion], transition: float = 1.0) -> Motion:
    """One motion after the other, on the first one's skeleton and rate, with `transition` seconds between each two.

    Each motion is turned and moved to go on from where the one before ended.
    """
    skeleton, fps = motions[0].skeleton, motions[0].fps
    rotations, roots = [motions[0].rotations], [motions[0].positions[:, 0]]
    frames = max(round(transition * fps), 1)
    share = (np.arange(1, frames, dtype=np.float32) / frames)[:, None]
    ease = share * share * (3 - 2 * share)
    # Cubic Hermite weights of the rates of change at the two ends, in frames.
    leave, arrive = frames * share * (1 - share) ** 2, frames * share * share * (share - 1)
    for motion in motions[1:]:
        motion = retarget(resample(motion, fps), skeleton)
        last, before_last = rotations[-1][-1], rotations[-1][-2]
        turn = rot.about(rot.Y, rot.heading(last[0]) - rot.heading(motion.rotations[0, 0]))
        turned = motion.rotations.copy()
        turned[:, 0] = rot.multiply(turn, turned[:, 0])
        path = rot.rotate(turn, motion.positions[:, 0])
        end, out, into = roots[-1][-1], roots[-1][-1] - roots[-1][-2], path[1] - path[0]
        path = path + (end + (out + into) * frames / 2 - path[0]) * (1 - rot.Y)

        spin_out, spin_in = rot.to_rotvec(rot.between(np.stack([before_last, turned[0]]), np.stack([last, turned[1]])))
        coasting = rot.from_rotvec(
            (leave[..., None] * spin_out + arrive[..., None] * spin_in) * (1 - 4 * ease * (1 - ease))[..., None] ** 2
        )
        between = rot.multiply(rot.blend(last, turned[0], ease[..., None]), coasting)
        crossing = end + ease * (path[0] - end) + leave * out + arrive * into
        crossing[:, 1] = np.maximum(crossing[:, 1], -skeleton.lowest(skeleton.positions(skeleton.to_world(between))))
        rotations += [between, turned]
        roots += [crossing, path]
    root = np.concatenate(roots)
    return Motion.from_rotations(
        skeleton, motions[0].time[0] + np.arange(len(root)) / fps, np.concatenate(rotations), root
    )
