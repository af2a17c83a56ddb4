"""The model's joint centres in our world, on a person of any size."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.osim.model import SEGMENTS, Coordinates, OsimModel, sided
from nocam.body.osim.transfer import GROUND_FROM_WORLD, T_POSE, TURNED_BY, segment_rotations
from nocam.body.skeleton import Skeleton, joints

if TYPE_CHECKING:
    from jaxtyping import Float

POINTS = (*SEGMENTS, *sided("toes"))
"""The bodies whose origins are the points. The pelvis's lies where ours does, seen from the hips."""
_HIPS = [POINTS.index(body) for body in sided("femur")]


def _about_pelvis(model: OsimModel, angles: Coordinates, pelvis: np.ndarray, person: Skeleton) -> np.ndarray:
    points = rot.rotate(rot.inverse(GROUND_FROM_WORLD), model.segments(angles, POINTS).position)
    points = (points - points[..., _HIPS, :].mean(-2, keepdims=True)) * (person.height / model.height)
    points += rot.rotate(pelvis, person.offsets[joints("hip")].mean(0))[..., None, :]
    points[..., 0, :] = 0
    return points.astype(np.float32)


def placed(
    model: OsimModel, angles: Coordinates, motion: Motion
) -> tuple[Float[np.ndarray, "time segment 4"], Float[np.ndarray, "time point 3"]]:
    """The segments' rotations and the `POINTS`, with the model scaled to the motion's legs and carried by its hips."""
    wxyz = segment_rotations(model, angles)
    points = _about_pelvis(model, angles, wxyz[:, 0], motion.skeleton)
    return wxyz, points + (motion.positions[:, joints("hip")].mean(1) - points[:, _HIPS].mean(1))[:, None]


def point_skeleton(model: OsimModel, person: Skeleton) -> Skeleton:
    """The `POINTS` as a tree of rigid bones: the model's kinematics, but for the few millimetres that a knee slides."""
    rest = _about_pelvis(model, T_POSE, rot.IDENTITY, person)
    above = ([joint.parent for joint in model.path(body) if joint.parent in POINTS][-1] for body in POINTS[1:])
    parents = np.array([-1, *map(POINTS.index, above)])
    return Skeleton(POINTS, parents, rest - rest[parents.clip(0)])


def on_our_joints(
    wxyz: Float[np.ndarray, "time segment 4"], points: Float[np.ndarray, "time point 3"], person: Skeleton
) -> Float[np.ndarray, "time 24 3"]:
    """Our joints, where the model has them. The others keep our bones, and are rigid with the model's segments."""
    theirs = {"torso": "spine1", "toes_r": "right_foot", "toes_l": "left_foot"}
    theirs |= {body: joint for body, joint in TURNED_BY.items() if not body.startswith(("torso", "calcn", "radius"))}
    known = dict(zip(joints(*theirs.values()), theirs, strict=True))
    turning = dict(zip(joints(*TURNED_BY.values(), "spine1"), (*TURNED_BY, "torso"), strict=True))
    positions = np.empty((len(points), len(person.parents), 3), np.float32)
    for joint, parent in enumerate(person.parents):
        turning.setdefault(joint, turning.get(parent, "pelvis"))
        if joint in known:
            positions[:, joint] = points[:, POINTS.index(known[joint])]
        else:
            bone = rot.rotate(wxyz[:, SEGMENTS.index(turning[parent])], person.offsets[joint])
            positions[:, joint] = positions[:, parent] + bone
    return positions
