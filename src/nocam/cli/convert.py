"""`nocam convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import BoneNames, Fps, InPlace, Osim, Rate, say
from nocam.cli.track import save
from nocam.files import refuse_overwrite


def convert(
    motion: Annotated[Path, typer.Argument(help="A motion: nocam's .npz, AMASS, BVH, AMC, or .mot with --osim.")],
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
    """Write a motion in another format, at another rate or on another body.

    The output's suffix picks the format: .npz, .bvh, .glb, .gltf, .smpl.npz, .trc, .c3d, .csv, or .mot with --osim.
    """
    from nocam.biomech.coordinates import load_any, with_coordinates
    from nocam.body import editing
    from nocam.body.skeleton import Skeleton
    from nocam.formats.motion_inputs import read_motion
    from nocam.formats.motions import writer_for

    refuse_overwrite(output, filter(None, [motion, osim]))
    writer_for(output, bone_names)
    is_mot = motion.suffix.lower() in (".mot", ".sto")
    result = load_any(motion, osim, fit=False) if is_mot else read_motion(motion, rate)
    result = result if height is None else editing.retarget(result, Skeleton.from_height(height))
    result = result if fps is None else editing.resample(result, fps)
    result = result if osim is None or (is_mot and result.coordinates) else with_coordinates(result, osim)
    for note in result.notes:
        say(note)
    save(editing.in_place(result) if in_place else result, output, bone_names)
