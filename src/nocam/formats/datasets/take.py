"""A recording of a public radar data set, which stays on disk until some of its frames are wanted."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nocam.body.keypoint_shape import ANKLES, SPOTS, named, stature
from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Float

MAX_BYTES = 64 << 20
"""Of one frame's points or one recording's labels."""
_SAMPLED_TAKES, _SAMPLED_FRAMES = 16, 16
_STATURES = (1.0, 2.4)


class Frame(NamedTuple):
    """Places are in metres, in the world's axes, with the radar at the origin."""

    cloud: Float[np.ndarray, "point column"]
    keypoints: Float[np.ndarray, "17 3"]


@dataclass(frozen=True, eq=False)
class Take:
    name: str
    group: str
    """The scene or the person: a row of the evaluation."""
    frames: int
    read: Callable[[range], list[Frame]]


class Split(NamedTuple):
    training: list[Take]
    test: list[Take]
    about: str


def numbered(folder: Path, pattern: str) -> dict[int, Path]:
    """The entries whose whole name matches, in the order of the number that the pattern captures."""
    try:
        found = {int(match[1]): path for path in folder.iterdir() if (match := re.fullmatch(pattern, path.name))}
    except OSError as error:
        raise NocamError(f"{folder}: {error.strerror}. Is the data set unpacked whole?") from error
    return dict(sorted(found.items()))


def check_size(path: Path) -> Path:
    if path.stat().st_size > MAX_BYTES:
        raise NocamError(f"{path} is over {MAX_BYTES >> 20} MB, far more than this data set's files. Unpack it again.")
    return path


def load_array(path: Path, *row: int) -> np.ndarray:
    """An .npy file of numbers, with any number of rows of this shape."""
    try:
        array = np.lib.format.open_memmap(check_size(path), "r")
    except OSError as error:
        raise NocamError(f"{path}: {error.strerror}. Is the data set unpacked whole?") from error
    except NocamError:
        raise
    except (ValueError, TokenError) as error:
        raise NocamError(f"{path} is not a whole .npy file of plain numbers. Unpack it again.") from error
    if array.shape[1:] != row or array.dtype.kind != "f":
        raise NocamError(f"{path} holds {array.dtype} in the shape {array.shape}. Expected rows of {row} numbers.")
    return np.array(array)


def sample(takes: Sequence[Take]) -> list[Frame]:
    """Some frames that have points, from all over the takes, to check assumptions on."""
    frames = [
        frame
        for take in takes[:: -(-len(takes) // _SAMPLED_TAKES)]
        for frame in take.read(range(0, take.frames, -(-take.frames // _SAMPLED_FRAMES)))
        if len(frame.cloud)
    ]
    if not frames:
        raise NocamError(f"{takes[0].name} and the recordings after it have no radar points near the person.")
    return frames


def check_upright(frames: Sequence[Frame], root: Path) -> None:
    keypoints = np.array([frame.keypoints for frame in frames])
    height = np.median(stature(keypoints))
    if not _STATURES[0] < height < _STATURES[1]:
        raise NocamError(f"{root}: the labelled people are {height:.3g} tall. Expected labels in metres.")
    if np.median(keypoints[:, named("thorax"), 1] - keypoints[:, ANKLES, 1]) < 0.25 * height:
        raise NocamError(f"{root}: the labelled people don't stand upright. Expected the axes of the original files.")


def from_body(places: Float[np.ndarray, "point 3"], keypoints: Float[np.ndarray, "17 3"]) -> np.ndarray:
    """Each point's distance from the nearest limb."""
    return KDTree(SPOTS @ keypoints).query(places)[0]
