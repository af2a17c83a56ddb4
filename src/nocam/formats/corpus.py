"""Motion capture for training and evaluation: packed corpus files, or motion files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.errors import NocamError
from nocam.formats.npz import load_arrays, motion_from_arrays

if TYPE_CHECKING:
    from jaxtyping import Bool

    from nocam.files import PathLike

_PACKED_KEYS = ("fps", "quat", "root", "start", "offsets", "name", "subject")


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    subject: str
    motion: Motion
    solver: str = ""
    """How the source was solved, such as "asf"; sources that share one share their quirks."""
    glitches: Bool[np.ndarray, " time"] | None = None


def read_clips(paths: Iterable[PathLike], subjects: Iterable[str] | None = None) -> Iterator[Clip]:
    """The clips in these files, or only those of some subjects. A motion file is one clip of its own subject."""
    wanted = None if subjects is None else set(subjects)
    for path in map(Path, paths):
        if path.is_dir():
            raise NocamError(f"{path} is a folder. Name the files, so that test files can't slip into training.")
        arrays = load_arrays(path)
        if "quat" in arrays:
            yield from _unpack(arrays, path, wanted)
        elif wanted is None or path.stem in wanted:
            yield Clip(path.stem, path.stem, motion_from_arrays(arrays, path))


def _unpack(arrays: dict[str, np.ndarray], path: Path, wanted: set[str] | None) -> Iterator[Clip]:
    if missing := [key for key in _PACKED_KEYS if key not in arrays]:
        raise NocamError(f"{path}: this corpus file lacks {', '.join(missing)}. See docs/training.md for the layout.")
    for index, subject in enumerate(map(str, arrays["subject"])):
        if wanted is not None and subject not in wanted:
            continue
        frames = slice(*arrays["start"][index : index + 2])
        rotations = rot.normalise(np.ascontiguousarray(arrays["quat"][frames], np.float32))
        time = np.arange(len(rotations)) / float(arrays["fps"])
        skeleton = Skeleton.from_offsets(arrays["offsets"][index])
        yield Clip(
            str(arrays["name"][index]),
            subject,
            Motion.from_rotations(skeleton, time, rotations, arrays["root"][frames].astype(np.float32)),
            str(arrays["skeleton"][index]) if "skeleton" in arrays else "",
            arrays["glitch"][frames] if "glitch" in arrays else None,
        )
