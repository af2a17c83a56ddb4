"""Motion capture for training and evaluation: the clips in some files and folders, one at a time."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.errors import NocamError, NocamWarning
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.opensim_trials import holds_coordinates, mot_subject, read_trial
from nocam.formats.motion.mot import is_mot
from nocam.formats.motion_inputs import SUFFIXES, file_clips, file_subjects, kind_of

if TYPE_CHECKING:
    from nocam.files import PathLike
    from nocam.formats.datasets.body_model import BodyModel

# DIP-IMU's two test subjects, all of TotalCapture, and whatever is named as test data.
_TEST_DATA = re.compile(
    r"s_09|s_10|total_?capture.*|s\d_(acting|freestyle|rom|walking)\d.*|test([_.].*)?", re.IGNORECASE
)


def motion_files(paths: Iterable[PathLike], training: bool = False) -> list[Path]:
    """The files named, and the motions below the folders named. For `training`, a folder's test data stay out."""
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        below = {file: file.relative_to(path).parts for file in _walk(path)}
        # AMASS keeps body shapes beside its motions, and AddBiomechanics forces.
        found = [file for file in below if (holds_coordinates if is_mot(file) else kind_of)(file)]
        if training and (tests := {file for file in found if any(map(_TEST_DATA.fullmatch, below[file]))}):
            found = [file for file in found if file not in tests]
            message = f"Left out {len(tests)} files of test data, such as {min(tests)}. Name them to train on them."
            warnings.warn(message, NocamWarning, stacklevel=2)
        if not found:
            raise NocamError(f"{path} holds no motion to use. Expected {', '.join(SUFFIXES)} or .mot files.")
        files += found
    return list({file.resolve(): file for file in files}.values())


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Data sets are often gathered by links, so those are followed."""
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir() and path.resolve() not in above:
            yield from _walk(path, above | {folder.resolve(), path.resolve()})
        elif path.suffix.lower() in SUFFIXES or is_mot(path):
            yield path


def subjects_in(path: Path) -> set[str]:
    return {mot_subject(path)} if is_mot(path) else file_subjects(path)


def read_clips(
    paths: Iterable[PathLike],
    subjects: Iterable[str] | None = None,
    rate: float | None = None,
    body_model: BodyModel | None = None,
) -> Iterator[Clip]:
    """The clips in these files and folders, or only those of some subjects. One file is in memory at a time."""
    wanted = None if subjects is None else set(subjects)
    for path in motion_files(paths):
        if wanted is None or wanted & subjects_in(path):
            if body_model and is_mot(path):
                raise NocamError(f"{path} has its own body, an OpenSim model. Leave out --body-model.")
            clips = [read_trial(path)] if is_mot(path) else file_clips(path, rate, body_model)
            yield from (clip for clip in clips if wanted is None or clip.subject in wanted)
