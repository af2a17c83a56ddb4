"""Labelled radar data as one .npz file. docs/radar.md gives the layout."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.formats.npz import load_arrays
from nocam.formats.radar.radar_columns import POINT_COLUMNS
from nocam.radar.axes import LEVEL, MAX_HEIGHT, USUAL_HEIGHT
from nocam.radar.labelled import Labelled
from nocam.radar.recording import Mounting, RadarRecording

if TYPE_CHECKING:
    from nocam.files import PathLike

_REQUIRED = (
    "points",
    "offsets",
    "point_columns",
    "joints",
    "h36m17_index",
    "subject",
    "sequence",
    "frame",
    "frame_rate",
)
_TOES = ("FootLeft", "FootRight")


def is_radar_dataset(arrays: dict[str, np.ndarray]) -> bool:
    return "point_columns" in arrays


def read_radar_dataset(path: PathLike) -> list[Labelled]:
    """Each recording of the file."""
    arrays = load_arrays(path)
    if problem := _problem(arrays):
        raise NocamError(f"{path} is not a labelled radar data set: {problem}. See docs/radar.md for the layout.")
    columns, offsets = arrays["point_columns"].tolist(), arrays["offsets"].astype(np.int64)
    points = np.full((len(arrays["points"]), len(POINT_COLUMNS)), np.nan, np.float32)
    for place, name in enumerate(POINT_COLUMNS):
        if name in columns:
            points[:, place] = arrays["points"][:, columns.index(name)]
    height = float(arrays.get("radar_height", USUAL_HEIGHT))
    joints = (arrays["joints"] @ LEVEL.T + [0, height, 0]).astype(np.float32)
    names = np.ravel(arrays.get("joint_names", [])).tolist()[: joints.shape[1]]
    toes = joints[:, [names.index(name) for name in _TOES]] if set(_TOES) <= set(names) else None
    time = arrays["frame"] / float(arrays["frame_rate"])
    placed = arrays["joints"][:, arrays["h36m17_index"][0]].any()
    everything = RadarRecording(str(path), time, points, offsets, Mounting(height) if placed else None)
    keypoints = joints[:, arrays["h36m17_index"]]
    breaks = (np.diff(arrays["sequence"]) != 0) | (np.diff(arrays["subject"]) != 0) | (np.diff(time) <= 0)
    return [
        Labelled(everything, keypoints, int(arrays["subject"][start]), toes).cut(start, stop)
        for start, stop in pairwise([0, *np.flatnonzero(breaks) + 1, len(time)])
    ]


def _problem(arrays: dict[str, np.ndarray]) -> str | None:
    if missing := [name for name in _REQUIRED if name not in arrays]:
        return f"it lacks {', '.join(missing)}"
    frames, joints, offsets = arrays["frame"].size, arrays["joints"], arrays["offsets"]
    shapes = {
        "points": (*arrays["points"].shape[:1], arrays["point_columns"].size), "offsets": (frames + 1,),
        "joints": (frames, *joints.shape[1:2], 3), "h36m17_index": (17,), "subject": (frames,),
        "sequence": (frames,), "frame": (frames,), "frame_rate": (), "radar_height": (),
    }  # fmt: skip
    for name in (name for name in shapes if name in arrays):
        if arrays[name].shape != shapes[name]:
            return f"{name} has the shape {arrays[name].shape}, not {shapes[name]}"
        whole = name in ("offsets", "h36m17_index")
        if arrays[name].dtype.kind not in ("iu" if whole else "iuf"):
            return f"{name} does not hold {'whole ' * whole}numbers"
        if name != "points" and not np.isfinite(arrays[name]).all():
            return f"{name} holds NaN or infinity"
    if frames == 0:
        return "it has no frames"
    if not set(POINT_COLUMNS[:3]) <= set(arrays["point_columns"].ravel().tolist()):
        return "point_columns lacks x, y or z"
    if offsets[0] != 0 or offsets[-1] != len(arrays["points"]) or (offsets[1:] < offsets[:-1]).any():
        return "offsets does not rise from 0 to the number of points"
    if arrays["h36m17_index"].min() < 0 or arrays["h36m17_index"].max() >= joints.shape[1]:
        return "h36m17_index names a joint that joints lacks"
    if arrays["frame_rate"] <= 0 or not 0 <= arrays.get("radar_height", USUAL_HEIGHT) <= MAX_HEIGHT:
        return "frame_rate or radar_height is out of range"
    return None
