"""DIP-IMU and TotalCapture: real sensors, calibrated to SMPL's bones, with the true poses."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.errors import NocamError, NocamWarning
from nocam.formats.datasets.amass import amass_subject, smpl_motion, smpl_rotations
from nocam.formats.datasets.arrays import checked, load_named
from nocam.formats.datasets.body_model import Body, BodyModel
from nocam.formats.datasets.clip import Clip
from nocam.formats.numbers import number_rows
from nocam.formats.text import open_text
from nocam.imu.recording import GRAVITY, ImuFrames
from nocam.imu.sites import SITE_JOINTS, SITES

if TYPE_CHECKING:
    from jaxtyping import Float

FPS = 60
_WRISTS, _SHANKS = ("left_wrist", "right_wrist"), ("left_shank", "right_shank")
# The keys of orientation, acceleration and pose; and the sensors' order. We have no sites on collars and hands.
_LAYOUTS = {
    ("imu_ori", "imu_acc", "gt"): (  # DIP-IMU
        "head", "torso", "pelvis", "", "", "left_upper_arm", "right_upper_arm", *_WRISTS, "left_thigh", "right_thigh",
        *_SHANKS, "", "", "left_foot", "right_foot",
    ),
    ("ori", "acc", "pose"): (*_WRISTS, *_SHANKS, "head", "pelvis"),  # either, as TransPose and PIP prepare them
    ("ori", "acc", "gt"): (*_SHANKS, *_WRISTS, "head", "pelvis"),  # TotalCapture, as DIP's authors publish it
}  # fmt: skip
_KEYS = {key for keys in _LAYOUTS for key in keys} | {"tran", "trans"}
_TOTALCAPTURE_NAME = re.compile(r"(s\d+)_(\w+)", re.IGNORECASE)
_POSITIONS, _INCH = "gt_skel_gbl_pos.txt", 0.0254
_OFF_BONE = 45
"""Degrees. Real sensors sit about 9° off their bones; beyond this, it is another bone's sensor or another world."""


def recorded_subject(path: Path) -> str:
    named = _TOTALCAPTURE_NAME.fullmatch(path.stem)
    return named[1].lower() if named else amass_subject(path)


def read_recorded(path: Path, body_model: BodyModel | None = None) -> Iterator[Clip]:
    """One trial; or, where each key holds a list, trials named by their place in it."""
    arrays = load_named(path, _KEYS)
    keys = next((keys for keys in _LAYOUTS if arrays.keys() >= set(keys)), None)
    if keys is None:
        layouts = "; ".join(", ".join(keys) for keys in _LAYOUTS)
        raise NocamError(f"{path} is neither DIP-IMU nor TotalCapture. Expected one of these sets of keys: {layouts}.")
    body = body_model.body() if body_model else Body(Skeleton.from_height())
    subject = recorded_subject(path)
    if not isinstance(arrays[keys[0]], list):
        name = path.stem if _TOTALCAPTURE_NAME.fullmatch(path.stem) else f"{subject}/{path.stem}"
        yield _trial(arrays, keys, body, name, subject, str(path), _vicon_path(path))
        return
    lists = {key: value for key, value in arrays.items() if isinstance(value, list)}
    if len(set(map(len, lists.values()))) > 1:
        raise NocamError(f"{path}: its lists of {', '.join(sorted(lists))} differ in length.")
    for index in range(len(arrays[keys[0]])):
        trial = {key: value[index] for key, value in lists.items()}
        yield _trial(trial, keys, body, f"{path.stem}/{index}", subject, f"{path}, trial {index}", None)


def _trial(
    arrays: Mapping[str, Any],
    keys: tuple[str, str, str],
    body: Body,
    name: str,
    subject: str,
    source: str,
    travel: np.ndarray | None,
) -> Clip:
    sites = _LAYOUTS[keys]
    axes = checked(arrays, keys[0], source, (-1, len(sites), 3, 3), gaps=True)
    acceleration = checked(arrays, keys[1], source, (-1, len(sites), 3), gaps=True)
    rotations = smpl_rotations(arrays, keys[2], source)
    if key := next((key for key in ("tran", "trans") if key in arrays), None):
        travel = checked(arrays, key, source, (-1, 3))
    travel = travel if travel is not None and travel.any() else None  # DIP-IMU is passed around with zeros
    # TotalCapture's streams start together, and end a frame or more apart.
    count = min(len(array) for array in (axes, acceleration, rotations, travel) if array is not None)
    motion = smpl_motion(body.skeleton, rotations[:count], None if travel is None else travel[:count], FPS)
    if travel is None:
        motion = replace(motion, notes=("The file has no root motion, so the body stays on one spot.",))

    sensors = ImuFrames.empty(motion.time)
    columns, places = zip(*((column, SITES.index(site)) for column, site in enumerate(sites) if site), strict=True)
    axes, acceleration = axes[:count, columns].astype(np.float32), acceleration[:count, columns]
    heard = np.abs(np.einsum("...ij,...ij", axes, axes) - 3)[..., None] < 0.5  # neither NaN nor zeros
    sensors.wxyz[:, places] = np.where(heard, rot.from_matrix(np.nan_to_num(axes)), np.nan)
    sensors.acceleration[:, places] = np.where(heard & ~np.isnan(acceleration.sum(-1))[..., None], acceleration, np.nan)
    _check(sensors, motion, source)
    return Clip(name, subject, motion, sensors=sensors, travels=travel is not None, skin=body.skin)


def off_bone(sensors: ImuFrames, motion: Motion) -> Float[np.ndarray, "time site"]:
    """Degrees between each sensor and its bone; NaN where it measured nothing."""
    return np.degrees(rot.angle(rot.between(sensors.wxyz, motion.world_rotations[:, SITE_JOINTS])))


def _check(sensors: ImuFrames, motion: Motion, source: str) -> None:
    """Hold the layout to what the file shows. A few sensors that are far off their bones are left out."""
    heard = sensors.measured.sum(0)
    astray = (off_bone(sensors, motion) > _OFF_BONE).sum(0) > heard / 2
    names = ", ".join(np.array(SITES)[astray])
    if not heard.any():
        raise NocamError(f"{source}: no sensor's orientation is a rotation matrix.")
    if 2 * astray.sum() >= (heard > 0).sum():
        raise NocamError(
            f"{source}: the sensors of {names} are over {_OFF_BONE}° off their bones. "
            "Check the sensors' order and their calibration against docs/motion-data.md."
        )
    if astray.any():
        warnings.warn(f"{source}: left out {names}, over {_OFF_BONE}° off the bone.", NocamWarning, stacklevel=2)
        sensors.wxyz[:, astray] = sensors.acceleration[:, astray] = np.nan
    mean = np.nansum(sensors.acceleration, (0, 1)) / sensors.measured.sum()
    if len(motion) > FPS and np.linalg.norm(mean) > GRAVITY / 2:
        raise NocamError(f"{source}: the accelerations hold gravity. Expected them in the world, without it.")


def _vicon_path(trial: Path) -> Float[np.ndarray, "time 3"] | None:
    """The hips' path from TotalCapture's own download, if that lies in the pickle's folder or beside that folder."""
    if not (named := _TOTALCAPTURE_NAME.fullmatch(trial.stem)):
        return None
    own, folder = f"[Ss]{named[1][1:]}/{named[2]}/{_POSITIONS}", trial.absolute().parent
    found = [path for top in (folder, folder.parent) for below in ("", "*/") for path in sorted(top.glob(below + own))]
    if not found:
        return None
    with open_text(found[0], 1) as file:
        names = file.readline().split()
        lines = [(number, line) for number, line in enumerate(file, 2) if line.strip()]
    if "Hips" not in names or not lines:
        raise NocamError(f"{found[0]}: expected a line of joint names with Hips among them, then their positions.")
    hips = number_rows(lines, 3 * len(names), found[0]).reshape(len(lines), -1, 3)[:, names.index("Hips")]
    return hips * np.array([-_INCH, _INCH, -_INCH], np.float32)  # Vicon's world is half a turn from the sensors'
