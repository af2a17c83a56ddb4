"""`nocam convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say_all, wrote
from nocam.cli.options import (
    BoneNames,
    Fps,
    InPlace,
    MotionFile,
    Osim,
    Rate,
)
from nocam.files import refuse_overwrite


def convert(
    motion: MotionFile,
    output: Annotated[Path, typer.Argument(help="The file to write; its suffix picks the format.")],
    height: Annotated[
        float | None, typer.Option(metavar="M", help="Put the motion on a person of this height.")
    ] = None,
    rate: Rate = None,
    fps: Fps = None,
    osim: Osim = None,
    in_place: InPlace = False,
    bone_names: BoneNames = "smpl",
) -> None:
    """Give a motion another format, rate or body.

    The output's suffix picks the format: .npz, .bvh, .glb, .gltf, .smpl.npz, .trc, .c3d, .csv, or .mot with --osim.
    """
    from nocam.formats.motions import writer_for
    from nocam.pipeline.motions import converted

    refuse_overwrite(output, filter(None, [motion, osim]))
    writer_for(output, bone_names)
    result = converted(motion, osim, height, rate, fps, in_place)
    say_all(result.notes)
    result.save(output, bone_names)
    wrote(result, output)
