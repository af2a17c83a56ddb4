"""How far an estimated motion is from the true one. docs/evaluation.md defines each figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.interpolate import CubicSpline

from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts, speeds
from nocam.body.motion import Motion
from nocam.body.skeleton import FOOT_POINTS, MOVING, joints
from nocam.body.timing import even_times

if TYPE_CHECKING:
    from jaxtyping import Float

SCORED = MOVING[1:]
_LEGS = joints("hip", "knee", "ankle")
_BACK = joints("spine1", "spine2", "spine3", "neck", "head", "collar", "shoulder")
_JITTER_FPS = 20
_NAN = float("nan")


def on_pelvis(motion: Motion) -> Float[np.ndarray, "time joint 4"]:
    """World rotations, as the pelvis sees them."""
    world = motion.world_rotations
    return rot.between(world[:, :1], world)


def global_angles(estimate: Motion, truth: Motion) -> Float[np.ndarray, "time scored"]:
    """GA for each frame and joint, in degrees."""
    return np.degrees(rot.angle(rot.between(on_pelvis(estimate), on_pelvis(truth))))[:, SCORED]


def local_angles(estimate: Motion, truth: Motion) -> Float[np.ndarray, "time joint"]:
    """LA for each frame and joint, in degrees."""
    return np.degrees(rot.angle(rot.between(estimate.rotations, truth.rotations)))


def pose_errors(estimate: Motion, truth: Motion) -> dict[str, float]:
    local = local_angles(estimate, truth)
    apart = truth.skeleton.positions(on_pelvis(estimate)) - truth.skeleton.positions(on_pelvis(truth))
    return {
        "GA °": float(global_angles(estimate, truth).mean()),
        "LA °": float(local[:, SCORED].mean()),
        "legsLA °": float(local[:, _LEGS].mean()),
        "backLA °": float(local[:, _BACK].mean()),
        "JPE cm": 100 * float(np.linalg.norm(apart[:, SCORED], axis=-1).mean()),
    }


def jitter(estimate: Motion, truth: Motion) -> float:
    """NaN for a truth without jerk. A motion slower than 20 Hz is taken at its own rate."""
    time = even_times(truth.time[0], truth.time[-1], min(_JITTER_FPS, truth.fps))
    paths = (CubicSpline(truth.time, motion.positions)(time) for motion in (estimate, truth))
    ours, theirs = (np.linalg.norm(np.diff(path, 3, 0), axis=-1).sum() for path in paths)
    return float(ours / theirs) if theirs > 1e-9 else _NAN


def root_error(estimate: Motion, truth: Motion, seconds: float) -> float:
    """NaN for a motion shorter than the window."""
    span = round(seconds * truth.fps)
    apart = (estimate.positions - truth.positions)[:, 0, ::2]
    return float(np.linalg.norm(apart[span:] - apart[:-span], axis=-1).mean()) if span < len(truth) else _NAN


def foot_errors(estimate: Motion, truth: Motion) -> dict[str, float]:
    planted = foot_contacts(truth.positions, truth.fps)
    ours, theirs = (speeds(m.positions[:, FOOT_POINTS], truth.fps)[planted].sum() for m in (estimate, truth))
    guessed = foot_contacts(estimate.positions, truth.fps) if estimate.contacts is None else estimate.contacts > 0.5
    claimed = guessed.sum() + planted.sum()
    return {
        "Slide": float(ours / theirs) if theirs > 0 else _NAN,
        "Contact F1": float(2 * (guessed & planted).sum() / claimed) if claimed else _NAN,
        "Sink cm": round(100 * max(0.0, -float(estimate.skeleton.lowest(estimate.positions).min())), 3),
    }


def joint_distances(estimate: Motion, truth: Motion) -> Float[np.ndarray, "time joint"]:
    """What `uncertainty` is about: the error of each pelvis-relative joint, both on the true skeleton."""
    ours, theirs = (truth.skeleton.positions(motion.world_rotations) for motion in (estimate, truth))
    return np.linalg.norm(ours - theirs, axis=-1)


def motion_errors(estimate: Motion, truth: Motion) -> dict[str, float]:
    """Every figure, for two motions with the same frames."""
    return {
        **pose_errors(estimate, truth),
        "Jitter": jitter(estimate, truth),
        **{f"RE{seconds} m": root_error(estimate, truth, seconds) for seconds in (2, 5, 10)},
        **foot_errors(estimate, truth),
    }


def knee_angles(hips: np.ndarray, knees: np.ndarray, ankles: np.ndarray) -> np.ndarray:
    """Degrees between hip-to-knee and knee-to-ankle, from positions with a last axis of 3."""
    return np.degrees(rot.angle(rot.shortest_arc(knees - hips, ankles - knees)))


def knee_errors(estimate: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """From knee angles, with no offset removed."""
    error = estimate - truth
    return {"Knee RMS °": float(np.sqrt((error**2).mean())), "Knee bias °": float(error.mean())}
