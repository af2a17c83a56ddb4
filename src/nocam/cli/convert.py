"""`nocam convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import Fps
from nocam.cli.track import save
from nocam.files import refuse_overwrite


def convert(
    motion: Annotated[Path, typer.Argument(help="A motion file (.npz).")],
    output: Annotated[Path, typer.Argument(help="The file to write; its suffix picks the format.")],
    height: Annotated[
        float | None, typer.Option(metavar="M", help="Put the motion on a person of this height.")
    ] = None,
    fps: Fps = None,
) -> None:
    """Write a motion in another format, at another rate or on another body."""
    from nocam.body.editing import resample, retarget
    from nocam.body.skeleton import Skeleton
    from nocam.formats.npz import load_motion

    refuse_overwrite(output, [motion])
    loaded = load_motion(motion)
    loaded = loaded if height is None else retarget(loaded, Skeleton.from_height(height))
    save(loaded if fps is None else resample(loaded, fps), output)
