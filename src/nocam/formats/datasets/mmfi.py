"""The MM-Fi data set: its folders, protocols and splits, and checks of what its authors leave unstated."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoint_shape import KEYPOINTS, MIRRORED, SPOTS, named
from nocam.errors import NocamError, unknown
from nocam.formats.datasets.take import (
    Frame,
    Split,
    Take,
    check_size,
    check_upright,
    from_body,
    load_array,
    numbered,
    sample,
)

if TYPE_CHECKING:
    from jaxtyping import Float

_DAILY = (2, 3, 4, 5, 13, 14, 17, 18, 19, 20, 21, 22, 23, 27)
ACTIONS = {1: _DAILY, 2: tuple(action for action in range(1, 28) if action not in _DAILY), 3: tuple(range(1, 28))}
SPLITS = ("random", "cross-subject", "cross-environment")
_SUBJECTS, _TRAINING_SUBJECTS = 40, 32
_COLUMNS = 5
_FROM_CAMERA = np.array([1, -1, -1], np.float32)
"""The labels' axes are right, down and away."""
_APART, _OFF_BODY, _CLEARLY_BETTER = 1.0, 0.5, 0.8
"""Metres between the sensors, and from a typical point to the body; and the ratio at which other axes are preferred."""


@dataclass(frozen=True)
class Reading:
    """Which part of the data set, and what is assumed of it."""

    protocol: int = 1
    """1 for daily actions, 2 for rehabilitation, 3 for all."""
    split: str = "cross-subject"
    filtered: bool = False
    """Take the points from the folder `filtered_mmwave`, which lies beside E01."""
    point_axes: str = "y,z,x"
    """The labels' three axes, in terms of the first three columns of the points. Each may have a minus sign."""
    swap_sides: bool = False
    """The labels have left where Human3.6M has right."""
    check: bool = True
    """Stop if the files contradict an assumption."""

    def __post_init__(self) -> None:
        if self.protocol not in ACTIONS:
            raise NocamError(f"The setting protocol is {self.protocol}. Expected 1, 2 or 3.")
        if self.split not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        _axes(self.point_axes)


def recognises(root: Path) -> bool:
    return any((root / f"E0{number}").is_dir() for number in range(1, 5))


def is_test(reading: Reading, subject: int, action: int) -> bool:
    if reading.split == "random":
        # The data set's toolbox draws with NumPy's legacy generator, seeded by the action's place in the protocol.
        order = np.random.RandomState(ACTIONS[reading.protocol].index(action)).permutation(_SUBJECTS)
        return subject - 1 in order[_TRAINING_SUBJECTS:]
    return subject % 5 == 0 if reading.split == "cross-subject" else subject > 30


def read_mmfi(root: Path, reading: Reading) -> Split:
    """The recordings that are there. Frames without points stay, as empty clouds."""
    found = [
        (folder, is_test(reading, subject, action))
        for environment in numbered(root, r"E(\d\d)").values()
        for subject, person in numbered(environment, r"S(\d\d)").items()
        for action, folder in numbered(person, r"A(\d\d)").items()
        if action in ACTIONS[reading.protocol]
    ]
    if not found:
        raise NocamError(f"{root} has no recordings of protocol {reading.protocol}. Expected folders like E01/S01/A02.")
    takes = [_take(root, folder, reading) for folder, _ in found]
    frames = sample(takes)
    if reading.check:
        check_upright(frames, root)
        _check_sides(frames, root, reading)
        _check_axes(frames, root, reading)
    columns = _columns(frames, root, reading.check)
    parts: tuple[list[Take], list[Take]] = [], []
    for take, (_, test) in zip(takes, found, strict=True):
        parts[test].append(replace(take, read=partial(take.read, columns=columns)))  # type: ignore[call-arg]
    whole = _SUBJECTS * len(ACTIONS[reading.protocol])
    about = f"MM-Fi, protocol {reading.protocol}, {reading.split}, {len(takes)} of its {whole} recordings"
    return Split(*parts, about + ", filtered points" * reading.filtered)


def _axes(text: str) -> Float[np.ndarray, "3 3"]:
    """The matrix that takes a point to the world's axes."""
    parts = [re.fullmatch(r"\s*([+-]?)([xyz])\s*", part) for part in text.lower().split(",")]
    if sorted(part[2] if part else "" for part in parts) != ["x", "y", "z"]:
        raise NocamError(f'The setting point_axes is "{text}". Expected x, y and z in some order, as in -y,-z,x.')
    rows = [float(f"{part[1]}1") * np.eye(3)["xyz".index(part[2])] for part in parts if part]
    return _FROM_CAMERA[:, None] * np.array(rows)


def _take(root: Path, folder: Path, reading: Reading) -> Take:
    points = root / "filtered_mmwave" / folder.relative_to(root) if reading.filtered else folder / "mmwave"
    if not points.is_dir():
        other = "" if reading.filtered else ", or give --set filtered=true"
        raise NocamError(f"{points}: no such folder. Unpack the radar's files there{other}.")
    labels = folder / "ground_truth.npy"
    if not (frames := len(load_array(labels, KEYPOINTS, 3))):
        raise NocamError(f"{labels} holds no frames. Unpack it again.")
    return Take(str(folder), folder.parent.name, frames, partial(_read, points, labels, reading))


def _read(
    points: Path, labels: Path, reading: Reading, frames: range, columns: Sequence[int] = range(_COLUMNS)
) -> list[Frame]:
    keypoints = (load_array(labels, KEYPOINTS, 3)[frames] * _FROM_CAMERA).astype(np.float32)
    if not np.isfinite(keypoints).all():
        raise NocamError(f"{labels} holds NaN or infinity. Unpack it again.")
    axes, read = _axes(reading.point_axes), []
    for frame, truth in zip(frames, keypoints[:, MIRRORED] if reading.swap_sides else keypoints, strict=True):
        cloud = _cloud(points / f"frame{frame + 1:03}.bin")[:, columns]
        cloud[:, :3] = cloud[:, :3] @ axes.T
        read.append(Frame(cloud.astype(np.float32), truth))
    return read


def _cloud(path: Path) -> Float[np.ndarray, "point 5"]:
    """A missing file is a frame without points."""
    try:
        content = check_size(path).read_bytes() if path.exists() else b""
    except OSError as error:
        raise NocamError(f"{path}: {error.strerror}. Unpack it again.") from error
    if len(content) % (8 * _COLUMNS):
        raise NocamError(f"{path} has {len(content)} bytes. Expected five 64-bit numbers for each point.")
    cloud = np.frombuffer(content, "<f8").reshape(-1, _COLUMNS)
    return cloud[(np.abs(cloud) < 1e30).all(1)]


def _columns(frames: Sequence[Frame], root: Path, check: bool) -> list[int]:
    """The order that puts Doppler, the column that takes negative values, before intensity."""
    fourth, fifth = np.concatenate([frame.cloud[:, 3:] for frame in frames]).min(0) < 0
    if check and fourth == fifth:
        raise NocamError(
            f"{root}: {'both' if fourth else 'neither'} of the points' last two columns go below zero, so Doppler "
            "cannot be told from intensity. To take Doppler as the first of them, give --set check=false."
        )
    return [0, 1, 2, 4, 3] if fifth and not fourth else [0, 1, 2, 3, 4]


def _check_sides(frames: Sequence[Frame], root: Path, reading: Reading) -> None:
    sideways = np.array([frame.keypoints[named("hip", "shoulder"), 0] for frame in frames])
    if np.median(sideways[:, ::2] - sideways[:, 1::2]) < 0:
        raise NocamError(
            f"{root}: the labelled people would have their backs to the radar, so left and right are swapped. "
            f"Give --set swap_sides={str(not reading.swap_sides).lower()}."
        )


def _misfit(frames: Sequence[Frame], turn: Float[np.ndarray, "3 3"]) -> tuple[float, float]:
    """How far the clouds lie from the bodies as a whole; and then, with that shift removed, a typical point."""
    clouds = [(frame.cloud[:, :3] @ turn.T, frame.keypoints) for frame in frames]
    shift = np.median(np.concatenate([cloud - (SPOTS @ keypoints).mean(0) for cloud, keypoints in clouds]), 0)
    if (apart := float(np.linalg.norm(shift))) > _APART:
        return apart, np.inf
    return apart, float(np.median(np.concatenate([from_body(cloud - shift, body) for cloud, body in clouds])))


def _check_axes(frames: Sequence[Frame], root: Path, reading: Reading) -> None:
    signed = product(permutations("xyz"), product(["", "-"], repeat=3))
    names = [",".join(map(str.__add__, signs, order)) for order, signs in signed]
    misfits = {name: _misfit(frames, _axes(name) @ _axes(reading.point_axes).T)[1] for name in names}
    best = min(names, key=misfits.__getitem__)
    apart, own = _misfit(frames, np.eye(3))
    if own <= _OFF_BODY and misfits[best] >= _CLEARLY_BETTER * own:
        return
    finding = f"the clouds are {apart:.2f} m from it" if apart > _APART else f"a typical one is {own:.2f} m from it"
    fix = (
        f"With --set point_axes={best} a typical one is {misfits[best]:.2f} m from it."
        if misfits[best] <= _OFF_BODY
        else "No other axes do better. Check that points and labels belong together, or give --set check=false."
    )
    raise NocamError(f"{root}: with point_axes={reading.point_axes} the points don't lie on the body: {finding}. {fix}")
