"""How each of a rig's joints is turned when the body is in our T-pose."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import PLANTED_SPEED
from nocam.body.rig import Rig
from nocam.body.rig_joints import JointMap
from nocam.body.skeleton import JOINT_NAMES, PROPORTIONS

if TYPE_CHECKING:
    from nocam.body.rotations import Quat, Vec

# A guess at a bone's twist stands unless the motion contradicts it by more than this.
_HINGE_DOUBT, _TWIST_DOUBT = np.radians([20, 60]).tolist()
_TIPTOE = np.radians(30)
_BENT = np.sin(np.radians(20))
_TOE = rot.normalise(PROPORTIONS[JOINT_NAMES.index("left_foot")])


def t_pose_axes(rig: Rig, joints: JointMap, speeds: np.ndarray) -> tuple[dict[str, Quat], bool]:
    """For each joint, the turn from our axes to the rig's; and whether the rest pose is of someone standing.

    The rig is in metres with Y up, and `speeds` are those of its joints in each frame.
    """
    at, turns = joints.at, joints.turns
    if stands := _stands(rig.rest, at):
        shown, body = rig.rest, _snapped(_body(rig.rest, at))
    else:
        upright = rot.rotate(_body(rig, at), rot.Y)[:, 1]
        shown = rig.cut(upright >= min(upright.max() - 0.01, np.quantile(upright, 0.75)))
        body = _body(shown, at)
    t_pose = stands and _arms_out(rig.rest, at, body)
    if t_pose and set(JOINT_NAMES) <= set(rig.names):
        return dict.fromkeys(turns, body[0]), stands
    axes = {name: rot.mean(rot.between(shown.rotations[:, joint], body)) for name, joint in turns.items()}

    for side, outwards in (("left_", 1), ("right_", -1)):
        for limb, along, hinge in (
            (("hip", "knee", "ankle"), -rot.Y, rot.X),
            (("shoulder", "elbow", "wrist"), outwards * rot.X, -outwards * rot.Y),
        ):
            upper, lower, end = (side + name for name in limb)
            bones = {upper: (at[upper], at[lower]), lower: (at[lower], at[end])}
            normals = np.cross(rot.normalise(rig.bone(*bones[upper])), rot.normalise(rig.bone(*bones[lower])))
            normals *= np.linalg.norm(normals, axis=-1, keepdims=True) > _BENT
            trusted = stands
            for name, ends in bones.items():
                swung = _aimed(body, along, shown.bone(*ends))
                guess = rot.mean(rot.between(shown.rotations[:, turns[name]], swung))
                bone = rot.normalise(rig.seen_from(turns[name], rig.bone(*ends)).mean(0))
                seen, doubt = rig.seen_from(turns[name], normals), 0.0
                if trusted:  # a forearm may stay twisted for long, so only a true hinge overrules the rest pose
                    doubt = _HINGE_DOUBT if name == upper and _is_hinge(seen) else np.pi
                elif name == lower and rot.rotate(axes[upper], along) @ bone > 0.95:  # the limb is straight at rest
                    guess, doubt = axes[upper], _TWIST_DOUBT
                guess = _aimed(guess, along, bone)
                axes[name] = _hinged(guess, along, hinge, seen.sum(0), doubt)
                trusted = t_pose or (stands and axes[name] is guess)
        axes[side + "ankle"] = _foot(rig, joints, side, axes[side + "knee"], speeds, stands)
        for parent, tip in ((side + "elbow", side + "wrist"), (side + "ankle", side + "foot")):
            if tip in turns:  # straight at rest, or else on average
                usual = rot.mean(rot.between(rig.rotations[:, turns[tip]], rig.rotations[:, turns[parent]]))
                axes[tip] = axes[parent] if stands else rot.multiply(usual, axes[parent])
    return axes, stands


def _across(rig: Rig, at: dict[str, int], joint: str) -> Vec:
    return rot.normalise(rig.bone(at[f"right_{joint}"], at[f"left_{joint}"]))


def _body(rig: Rig, at: dict[str, int]) -> Quat:
    """The trunk's orientation in each frame."""
    up = sum(rig.bone(at[f"{side}_hip"], at[f"{side}_shoulder"]) for side in ("left", "right"))
    return rot.from_matrix(rot.two_axes_matrix(_across(rig, at, "hip") + _across(rig, at, "shoulder"), np.asarray(up)))


def _snapped(wxyz: Quat) -> Quat:
    """Rigs are built along the axes; what is left over is the shape of the body."""
    matrix = rot.to_matrix(wxyz)
    return rot.from_matrix(matrix.round()) if np.abs(matrix - matrix.round()).max() < 0.3 else wxyz


def _stands(rest: Rig, at: dict[str, int]) -> bool:
    up = rot.rotate(_body(rest, at), rot.Y)
    trunk = [at[name] for name in ("pelvis", "spine2", "spine3", "neck", "head") if name in at]
    legs = [(at[f"{side}_knee"], at[f"{side}_hip"]) for side in ("left", "right")]
    bones = [rest.bone(*ends) for ends in (*pairwise(trunk), *legs)]
    upright = all(rot.dot(bone, up).item() > 0.75 * np.linalg.norm(bone) - 0.02 for bone in bones)
    return upright and rot.dot(_across(rest, at, "hip"), _across(rest, at, "shoulder")).item() > 0.9


def _arms_out(rest: Rig, at: dict[str, int], body: Quat) -> bool:
    arm = rot.normalise(rest.bone(at["left_shoulder"], at["left_wrist"]))
    return rot.dot(arm, rot.rotate(body, rot.X)).item() > 0.95


def _aimed(wxyz: Quat, along: Vec, bone: Vec) -> Quat:
    """The nearest rotation that takes `along` to the bone's direction."""
    return rot.multiply(rot.shortest_arc(rot.rotate(wxyz, along), bone), wxyz)


def _is_hinge(normals: Vec) -> bool:
    """Whether a limb bends about one axis only, as a solver's one-axis joint does."""
    lengths = np.linalg.norm(normals, axis=-1)
    return bool(lengths.max() > 0.5 and np.linalg.norm(normals.sum(0)) > 0.9995 * lengths.sum())


def _hinged(guess: Quat, along: Vec, hinge: Vec, normal: Vec, doubt: float) -> Quat:
    """The guess, twisted about its bone so that the limb bends about `hinge`, if it is off by more than `doubt`."""
    seen = rot.rotate(rot.inverse(guess), normal)
    twist = np.arctan2(seen @ np.cross(along, hinge), seen @ hinge)
    return rot.multiply(guess, rot.about(along, twist)) if normal.any() and abs(twist) > doubt else guess


def _foot(rig: Rig, joints: JointMap, side: str, shank: Quat, speeds: np.ndarray, stands: bool) -> Quat:
    """As the shank at rest, if the foot then points forwards. Otherwise, flat when it bears the body."""
    knee, ankle, toe = (joints.at.get(side + name, joints.at[side + "ankle"]) for name in ("knee", "ankle", "foot"))
    sole = rig.seen_from(ankle, rig.bone(ankle, toe)).mean(0)
    if np.linalg.norm(sole) < 0.03 or (stands and rot.normalise(sole) @ rot.rotate(shank, _TOE) > 0.85):
        return shank
    shin = rot.multiply(rig.rotations[:, joints.turns[side + "knee"]], shank)
    guess = _aimed(rot.mean(rot.between(rig.rotations[:, ankle], shin)), _TOE, sole)
    height = rig.positions[:, ankle, 1]
    planted = (speeds[:, [ankle, toe]].max(1) < PLANTED_SPEED) & (height < np.quantile(height, 0.05) + 0.02)
    planted &= rot.normalise(rig.bone(ankle, knee))[:, 1] > 0.9
    if planted.sum() < 3:
        return guess
    up = np.median(rig.seen_from(ankle, rot.Y)[planted], 0)
    flat = rot.from_matrix(rot.two_axes_matrix(np.cross(up, sole), up))
    return flat if rot.angle(rot.between(guess, flat)) < _TIPTOE else guess
