"""Poses that another system estimated, as TransPose, PIP and TIP save them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.skeleton import JOINT_NAMES, joints
from nocam.errors import NocamError
from nocam.formats.datasets.amass import smpl_motion, smpl_rotations
from nocam.formats.datasets.arrays import PICKLES, array_names, checked, load_named
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.plain_pickle import load_plain
from nocam.formats.npz import load_motion

Predictions = Callable[[Clip], tuple[Clip, Clip] | None]
"""For a trial: the estimate, and the stretch of the trial that it covers; None if the system skipped it."""

_TRIMMED, _SLACK = 6, 2
"""Frames that TransPose and PIP cut from each end of DIP-IMU; and that may be missing at the end of any trial."""
# TIP's state: the pelvis's position, rotation vectors in this order, and as many velocities.
_TIP_JOINTS = joints(
    "pelvis", "left_hip", "left_knee", "left_ankle", "spine1", "spine2", "spine3", "left_collar", "left_shoulder",
    "left_elbow", "neck", "head", "right_collar", "right_shoulder", "right_elbow", "right_hip", "right_knee",
    "right_ankle",
)  # fmt: skip
_TIP_STATE = 3 + 3 * len(_TIP_JOINTS)
_PROBES, _SAME_MOTION = 12, np.radians(5)


def read_predictions(path: Path) -> Predictions:
    """From a folder with a file for each trial, or from TIP's one pickle."""
    if path.is_dir():
        return lambda trial: _from_folder(path, trial)
    lists = load_named(path, ("gt_list", "ours_list")) if path.suffix.lower() in PICKLES else {}
    if len(lists) < 2 or not all(
        isinstance(part, list) and len(part) == len(lists["gt_list"]) for part in lists.values()
    ):
        raise NocamError(f"{path}: expected a folder with a file for each trial, or TIP's gt_list and ours_list.")
    pairs = []
    for index, pair in enumerate(zip(*lists.values(), strict=True)):
        states = dict(zip(lists, pair, strict=True))
        truth = checked(states, "gt_list", f"{path}, trial {index}", (-1, 2 * _TIP_STATE))
        pairs.append((_tip_rotations(truth), checked(states, "ours_list", f"{path}, trial {index}", truth.shape)))
    return lambda trial: _from_tip(pairs, trial)


def _from_folder(folder: Path, trial: Clip) -> tuple[Clip, Clip] | None:
    last = trial.name.rpartition("/")[2]
    names = [trial.name, trial.name.replace("/", "_"), *([last] if last.isdecimal() and last == str(int(last)) else [])]
    files = (folder / f"{name}{suffix}" for name in names for suffix in (".npz", *PICKLES))
    if (path := next((file for file in files if file.is_file()), None)) is None:
        return None
    truth, travels = trial.motion, True
    if path.suffix == ".npz" and "rotations" in array_names(path):
        motion = resample(load_motion(path), truth.fps)
    else:
        saved: Any = load_plain(path) if path.suffix in PICKLES else load_named(path, ("pose", "tran"))
        saved = saved if isinstance(saved, list | dict) else [saved]
        arrays = saved if isinstance(saved, dict) else dict(zip(("pose", "tran"), saved, strict=False))
        rotations, travels = smpl_rotations(arrays, "pose", path), arrays.get("tran") is not None
        travel = checked(arrays, "tran", path, (len(rotations), 3)) if travels else None
        motion = smpl_motion(truth.skeleton, rotations, travel, truth.fps)
    missing = len(truth) - len(motion)
    if missing != 2 * _TRIMMED and abs(missing) > _SLACK:
        raise NocamError(
            f"{path} has {len(motion)} frames, and the trial {trial.name} has {len(truth)}. "
            "Score it on the file that the system read."
        )
    start, count = _TRIMMED if missing == 2 * _TRIMMED else 0, min(len(truth), len(motion))
    estimate = Clip(trial.name, trial.subject, motion.cut(slice(count)), travels=travels)
    return estimate, trial.cut(slice(start, start + count))


def _tip_rotations(states: np.ndarray) -> np.ndarray:
    rotations = np.tile(rot.IDENTITY, (len(states), len(JOINT_NAMES), 1))
    rotations[:, _TIP_JOINTS] = rot.from_rotvec(states[:, 3:_TIP_STATE].reshape(len(states), -1, 3))
    return rotations


def _from_tip(pairs: list[tuple[np.ndarray, np.ndarray]], trial: Clip) -> tuple[Clip, Clip] | None:
    """TIP saves neither names nor times, but it does save the true poses, which tell both."""
    known = trial.motion.rotations
    fits = [_where(truth[:, _TIP_JOINTS[1:]], known[:, _TIP_JOINTS[1:]]) for truth, _ in pairs]
    if not fits or min(fits)[0] > _SAME_MOTION:
        return None
    (truth, states), (_, start) = pairs[fits.index(min(fits))], min(fits)
    part = trial.cut(slice(start, start + len(truth)))
    truth, states = truth[: len(part.motion)], states[: len(part.motion)]
    # Its world has Z up, and a heading that depends on the data set.
    turn = rot.mean(rot.multiply(part.motion.rotations[:, 0], rot.inverse(truth[:, 0])))
    rotations = _tip_rotations(states)
    rotations[:, 0] = rot.multiply(turn, rotations[:, 0])
    travel = rot.rotate(turn, states[:, :3].astype(np.float32))
    return Clip(trial.name, trial.subject, smpl_motion(part.motion.skeleton, rotations, travel, part.motion.fps)), part


def _where(stretch: np.ndarray, whole: np.ndarray) -> tuple[float, int]:
    """The mean angle by which a stretch of rotations differs from the whole where it fits best, and that place."""
    stretch = stretch[: max(len(stretch) - _SLACK, 1)]
    if (places := len(whole) - len(stretch) + 1) < 1:
        return np.inf, 0
    probes = np.linspace(0, len(stretch) - 1, _PROBES).astype(int)
    cosines = [np.einsum("tjq,jq->tj", whole[probe : probe + places], stretch[probe]) for probe in probes]
    angles = 2 * np.arccos(np.minimum(np.abs(cosines), 1)).mean((0, 2))
    return float(angles.min()), int(angles.argmin())
