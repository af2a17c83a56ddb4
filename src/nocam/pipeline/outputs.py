"""Writing tracked motions, without harm to the files that they came from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.files import PathLike, refuse_overwrite
from nocam.formats.motion.mot import check_model
from nocam.formats.motions import for_people, writer_for

if TYPE_CHECKING:
    from nocam.body.motion import Motion


def names_a_folder(output: str) -> bool:
    """By the name as it was typed, since a `Path` forgets its last slash."""
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def check_output(
    output: PathLike, inputs: Iterable[PathLike | None], bone_names: str = "smpl", osim: PathLike | None = None
) -> None:
    """Refuse a motion file that cannot or must not be written, before any work is done."""
    refuse_overwrite(output, filter(None, [*inputs, osim]))
    writer_for(output, bone_names)
    check_model(output, osim is not None)


def save_people(
    people: Sequence[Motion], output: PathLike, inputs: Sequence[PathLike], bone_names: str
) -> list[tuple[Motion, Path]]:
    """Each person's motion and its file."""
    files = list(zip(people, for_people(output, len(people)), strict=True))
    for motion, path in files:
        refuse_overwrite(path, inputs)
        motion.save(path, bone_names)
    return files
