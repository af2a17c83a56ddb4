"""A rig's motion on our joints, in our units and axes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import on_floor
from nocam.body.motion import Motion
from nocam.body.rig import Rig
from nocam.body.rig_axes import t_pose_axes
from nocam.body.rig_joints import JointMap, map_joints
from nocam.body.skeleton import (
    DEFAULT_HEIGHT,
    HEIGHT_RANGE,
    JOINT_NAMES,
    LEG_SHARE,
    PARENTS,
    PROPORTIONS,
    Skeleton,
    joints,
)

CMU_UNIT = 0.0254 / 0.45
_METRIC = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001}
_OTHER_UNITS = {"inches": 0.0254, "CMU's unit of 5.64 cm": CMU_UNIT, "decimetres": 0.1, "feet": 0.3048}
_ADULT = (1.4, 2.1)
_UPS = {"Y": rot.Y, "Z": rot.Z, "-Y": -rot.Y, "-Z": -rot.Z, "X": rot.X, "-X": -rot.X}
_STUDIED_FRAMES = 600
_OFF_FLOOR = 0.1
_NEXT = {"spine1": "spine2", "spine2": "spine3", "spine3": "neck", "neck": "head"} | {
    f"{side}_collar": f"{side}_shoulder" for side in ("left", "right")
}


def rig_motion(rig: Rig, source: str) -> Motion:
    """Bones keep their lengths, and the notes say what was inferred."""
    notes = []
    if posed := _posed_frames(rig):
        rig = rig.cut(slice(posed, None))
        notes.append(
            f"Left out the first {f'{posed} frames' if posed > 1 else 'frame'}: a pose, not part of the motion."
        )
    studied = np.unique(np.linspace(0, len(rig.positions) - 1, _STUDIED_FRAMES).astype(int))
    found = map_joints(sample := rig.cut(studied), source)
    leg = np.mean([np.linalg.norm(sample.bone(*ends), axis=-1).mean() for ends in _leg_bones(found)]) * 2
    scale, unit = _unit(float(leg / LEG_SHARE))
    up = _up(sample, found, float(leg))
    notes.append(f"Read with {up} up, {unit}.")

    turn = rot.shortest_arc(_UPS[up], rot.Y)
    rotations, positions = (
        rot.multiply(turn, rig.rotations),
        rig.positions @ (rot.to_matrix(turn).T * np.float32(scale)),
    )
    if found.mirrored:
        rotations[..., 2:] *= -1
        positions[..., 0] *= -1
        notes.append("Mirrored, as the limbs named left were on the body's right.")
    rig = replace(rig, rotations=rotations, positions=positions)
    steps = positions[np.minimum(studied + 1, len(positions) - 1)] - positions[np.maximum(studied - 1, 0)]
    axes, stands = t_pose_axes(rig.cut(studied), found, np.linalg.norm(steps, axis=-1) * rig.fps / 2)
    if not stands:
        notes.append("The rest pose is not of someone standing, so the most upright frames count as a straight back.")
    return on_floor(_motion(rig, found, axes, float(leg * scale / LEG_SHARE), tuple(notes)), _OFF_FLOOR)


def _posed_frames(rig: Rig) -> int:
    """Exporters put a T-pose before the motion, and some then smooth the jump over a few frames."""
    first = rig.rotations[:20]
    steps = np.degrees(np.sort(rot.angle(rot.between(first[:-1], first[1:])))[:, -4:].mean(-1))
    if len(steps) < 2:
        return 0
    if np.median(rot.angle(rot.between(first[0, :1], first[0]))) < np.radians(10):  # the rest pose itself
        return int(np.argmin(steps[:8] > max(20, 3 * np.median(steps[1:]))))
    return int(steps[0] > max(25, 5 * steps[1]))


def _leg_bones(found: JointMap) -> list[tuple[int, int]]:
    pairs = ("knee", "hip"), ("ankle", "knee")
    return [(found.at[side + low], found.at[side + high]) for side in ("left_", "right_") for low, high in pairs]


def _unit(height: float) -> tuple[float, str]:
    """Metres in the unit that gives a person's height."""
    for units, (low, high) in ((_METRIC, HEIGHT_RANGE), (_OTHER_UNITS, _ADULT)):
        for name, metres in units.items():
            if low <= height * metres <= high:
                return metres, f"in {name}: a person {height * metres:.2f} m tall"
    return DEFAULT_HEIGHT / height, f"in no known unit: scaled to a person {DEFAULT_HEIGHT:.2f} m tall"


def _up(rig: Rig, found: JointMap, leg: float) -> str:
    """The axis along which the body stands, unless it plainly lies on the floor of another."""
    body = rig.positions[:, sorted(set(found.at.values()))] / leg
    sides = [(found.at[side + "ankle"], found.at[side + "shoulder"]) for side in ("left_", "right_")]
    rising = rot.normalise(rig.bone(*sides[0]) + rig.bone(*sides[1])).mean(0)
    # Some files have the pelvis at the origin and no floor, and someone standing there seems to lie on another.
    centred = rising[1] > 0.7 and abs(rig.positions[:, found.at["pelvis"], 1].mean()) < 0.3 * leg

    def evidence(name: str) -> float:
        heights = body @ _UPS[name]
        rests = np.quantile(np.abs(heights.min(1) - 0.03), 0.8) < 0.15 and heights.mean() > 0.03
        return float(rising @ _UPS[name]) + 1.2 * (name in ("Y", "Z") and rests and not centred) + 0.1 * (name == "Y")

    return max(_UPS, key=evidence)


def _motion(rig: Rig, found: JointMap, axes: dict[str, np.ndarray], height: float, notes: tuple[str, ...]) -> Motion:
    world = np.empty((len(rig.positions), len(JOINT_NAMES), 4), np.float32)
    places = {name: rig.positions[:, joint] for name, joint in found.at.items()}
    for joint, name in enumerate(JOINT_NAMES):
        own = name in found.turns
        world[:, joint] = (
            rot.multiply(rig.rotations[:, found.turns[name]], axes[name]) if own else world[:, PARENTS[joint]]
        )
        following = _NEXT.get(name, "")
        while following in _NEXT and following not in places:
            following = _NEXT[following]
        if name not in places and following in places:  # halfway along the bone that it would split
            places[name] = (places[JOINT_NAMES[PARENTS[joint]]] + places[following]) / 2
        elif name not in places:
            bone = rot.rotate(world[:, PARENTS[joint]], PROPORTIONS[joint] * np.float32(height))
            places[name] = places[JOINT_NAMES[PARENTS[joint]]] + bone
    positions = np.stack([places[name] for name in JOINT_NAMES], 1)
    bones = positions - positions[:, PARENTS.clip(0)]
    offsets = rot.rotate(rot.inverse(world[:, PARENTS.clip(0)]), bones).mean(0, float)
    for name, following in _NEXT.items():  # a bone that stands for several of the rig's points at its far end
        if name in found.at and following in found.at and rig.parents[found.at[following]] != found.at[name]:
            joint, end = joints(name, following)
            if name != "spine3" and np.linalg.norm(offsets[end]) > 0.03:
                swing = rot.shortest_arc(rot.rotate(world[:, joint], offsets[end]), bones[:, end])
                world[:, joint] = rot.multiply(swing, world[:, joint])
    skeleton = Skeleton.from_offsets(offsets)
    rotations = rot.continuous(rot.normalise(skeleton.to_local(world)))
    return Motion.from_rotations(skeleton, np.arange(len(world)) / rig.fps, rotations, positions[:, 0], notes=notes)
