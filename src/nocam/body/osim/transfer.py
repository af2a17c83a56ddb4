"""Between a motion on our skeleton and the coordinates of an OpenSim model.

Standing upright is the model's zero pose, as it is in OpenSense's calibration.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.osim.fit import Fit, fit_orientations
from nocam.body.osim.model import FREEDOMS, HEADING, SEGMENTS, TRAVEL, Coordinates, OsimModel, sided
from nocam.body.presence import presence
from nocam.body.skeleton import FOOT_POINTS, PARENTS, Skeleton, joints
from nocam.body.timing import blocks, stretches

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

GROUND_FROM_WORLD = rot.about(rot.Y, np.float32(np.pi / 2))
"""Our forward, +Z, is OpenSim's +X."""
_LIMBS = {"femur": "hip", "tibia": "knee", "calcn": "ankle", "humerus": "shoulder", "radius": "elbow"}
SHARED = {"pelvis": "pelvis", "torso": "spine3"} | {
    f"{body}_{side[0]}": f"{side}_{joint}" for side in ("right", "left") for body, joint in _LIMBS.items()
}
"""The model's bodies that our skeleton has too, and the joint of ours that turns each."""
_TWINS = dict(zip(sided("talus", "ulna"), sided("calcn", "radius"), strict=True))
TURNED_BY = {body: SHARED[_TWINS.get(body, body)] for body in SEGMENTS}
"""For all `SEGMENTS`. We have one ankle and one elbow where the model has two hinges."""
_JOINTS, _SHARED_SEGMENTS = joints(*SHARED.values()), [SEGMENTS.index(body) for body in SHARED]
_RAISED = dict.fromkeys(sided("arm_add"), -np.pi / 2) | dict.fromkeys(sided("pro_sup"), np.pi / 2)
T_POSE = {name: np.array(_RAISED.get(name, 0.0)) for name in FREEDOMS}
_HIPS_AND_FEET = (*sided("femur"), *sided("calcn", "toes"))
_SOLE_DEPTH = 0.01
"""How far the origins of the heel bone and the toes lie above the floor, as a share of height."""
_WRITTEN = (*FREEDOMS, *sided("mtp_angle", "wrist_flex", "wrist_dev"), "knee_angle_r_beta", "knee_angle_l_beta")
_BLOCK, _STRETCHES_NAMED = 8192, 3


def _in_world(model: OsimModel, coordinates: Coordinates) -> Float[np.ndarray, "*time segment 4"]:
    return rot.between(GROUND_FROM_WORLD, model.segments(coordinates).wxyz).astype(np.float32)


def segment_rotations(model: OsimModel, coordinates: Coordinates) -> Float[np.ndarray, "time segment 4"]:
    """The `SEGMENTS`' world rotations as we count them: from the T-pose. Calibrated sensors give the same."""
    return rot.multiply(_in_world(model, coordinates), rot.inverse(_in_world(model, T_POSE)))


def joint_rotations(segments: Float[np.ndarray, "time segment 4"]) -> Float[np.ndarray, "time 24 4"]:
    """Our joints' world rotations, from `segment_rotations`. The spine shares the lumbar joint's turn evenly."""
    known = dict(zip(_JOINTS, segments.swapaxes(0, 1)[_SHARED_SEGMENTS], strict=True))
    for share, joint in enumerate(joints("spine1", "spine2"), 1):
        known[joint] = rot.blend(segments[:, 0], segments[:, 1], share / 3).astype(np.float32)
    for joint, parent in enumerate(PARENTS[1:], 1):
        known.setdefault(joint, known[parent])
    return np.stack([known[joint] for joint in range(len(PARENTS))], 1)


def hips(model: OsimModel, coordinates: Coordinates) -> Float[np.ndarray, "time 3"]:
    """The point between the model's hips, in our world."""
    return rot.rotate(rot.inverse(GROUND_FROM_WORLD), model.segments(coordinates, sided("femur")).position.mean(1))


def fit_angles(motion: Motion, model: OsimModel) -> Fit:
    world = np.concatenate([motion.cut(rows).world_rotations[:, _JOINTS] for rows in blocks(len(motion), _BLOCK)])
    bodies = zip(SHARED, world.swapaxes(0, 1), _in_world(model, T_POSE)[_SHARED_SEGMENTS], strict=True)
    return fit_orientations(
        model, {body: rot.multiply(GROUND_FROM_WORLD, rot.multiply(ours, rest)) for body, ours, rest in bodies}
    )


def fit_motion(motion: Motion, model: OsimModel) -> Motion:
    """The same motion with the model's `coordinates`, and with notes on what the model could not follow."""
    fit = fit_angles(motion, model)
    present = presence(motion)
    start = motion.positions[present.argmax(), 0]
    travel = [
        _travel(motion.cut(rows), start, model, {name: angle[rows] for name, angle in fit.angles.items()})
        for rows in blocks(len(motion), _BLOCK)
    ]
    fitted = fit.angles | dict(zip(TRAVEL, np.concatenate(travel).T, strict=True))
    coordinates = model.complete(fitted, [name for name in model.coordinates if name in _WRITTEN])
    notes = _clamping(fit, motion.time, present) + _beyond_range(coordinates, model, present)
    return replace(motion, coordinates=coordinates, notes=(*motion.notes, *notes))


def _travel(motion: Motion, start: np.ndarray, model: OsimModel, angles: Coordinates) -> Float[np.ndarray, "time 3"]:
    """Puts the model's hips over ours, and its feet as far above the floor as ours. Longer legs travel further."""
    scale = model.height / motion.skeleton.height
    unmoved = model.segments({**angles, **dict.fromkeys(TRAVEL, np.zeros(()))}, _HIPS_AND_FEET).position
    ours = start + (motion.positions[:, joints("hip")].mean(1) - start) * scale
    shift = rot.rotate(GROUND_FROM_WORLD, ours) - unmoved[:, :2].mean(1)
    shift[:, 1] = _gap(motion.skeleton, motion.positions) * scale - _model_gap(model, unmoved)
    origin, *moved = model.segments(dict(zip(TRAVEL, np.eye(4)[1:], strict=True)), ["pelvis"]).position[:, 0]
    return shift @ np.linalg.pinv(moved - origin)


def _gap(skeleton: Skeleton, positions: np.ndarray) -> Float[np.ndarray, " time"]:
    return (positions[:, FOOT_POINTS, 1] - skeleton.depths[FOOT_POINTS]).min(-1)


def _model_gap(model: OsimModel, hips_and_feet: np.ndarray) -> Float[np.ndarray, " time"]:
    return hips_and_feet[:, 2:, 1].min(-1) - _SOLE_DEPTH * model.height


def _clamping(fit: Fit, time: np.ndarray, present: Bool[np.ndarray, " time"]) -> list[str]:
    notes = []
    for name, excess in fit.clamped.items():
        if len(spans := stretches((excess > 0) & present)):
            named = ", ".join(f"{time[first]:.2f}–{time[end - 1]:.2f} s" for first, end in spans[:_STRETCHES_NAMED])
            more = f" and {len(spans) - _STRETCHES_NAMED} more stretches" if len(spans) > _STRETCHES_NAMED else ""
            notes.append(
                f"{name} is clamped to the model's range in {np.diff(spans).sum()} of {present.sum()} frames, "
                f"by up to about {np.degrees(excess[present].max()):.1f}°: {named}{more}."
            )
    return notes


def _beyond_range(coordinates: Coordinates, model: OsimModel, present: Bool[np.ndarray, " time"]) -> list[str]:
    def beyond(name: str) -> bool:
        values, coordinate = coordinates[name][present], model.coordinates[name]
        return coordinate.locked or bool((values != np.clip(values, *coordinate.limits)).any())

    names = ", ".join(filter(beyond, (HEADING, *TRAVEL)))
    note = (
        f"Written in full, beyond what {model.source} allows: {names}. Unclamp and unlock them to play it in OpenSim."
    )
    return [note] if names else []


def to_motion(model: OsimModel, time: Float[np.ndarray, " time"], coordinates: Coordinates) -> Motion:
    """A model's motion on our skeleton, at the model's height."""
    skeleton, world = Skeleton.from_height(model.height), joint_rotations(segment_rotations(model, coordinates))
    relative, theirs = skeleton.positions(world), model.segments(coordinates, _HIPS_AND_FEET).position
    root = hips(model, coordinates) - relative[:, joints("hip")].mean(1)
    root[:, 1] = _model_gap(model, theirs) - _gap(skeleton, relative)
    positions = (relative + root[:, None]).astype(np.float32)
    kept = {*_WRITTEN, *(model.angles & coordinates.keys())}
    written = model.complete(coordinates, [name for name in model.coordinates if name in kept])
    return Motion(skeleton, time, rot.continuous(skeleton.to_local(world)), positions, coordinates=written)
