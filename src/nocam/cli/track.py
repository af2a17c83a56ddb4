"""`nocam track`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nocam.cli.options import BoneNames, Fps, InPlace, ModelFile, Osim, Output, RadarHeight, RadarTilt, Rate, Steps, say
from nocam.files import refuse_overwrite

if TYPE_CHECKING:
    from nocam.body.motion import Motion


def track(
    inputs: Annotated[list[Path], typer.Argument(help="The files of one recording, or their folder.")],
    output: Output,
    height: Annotated[float | None, typer.Option(metavar="M", help="The person's height in metres.")] = None,
    map: Annotated[
        list[str] | None, typer.Option(metavar="ID=SITE", help="Where a sensor was worn; repeat it.")
    ] = None,
    rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="OpenSense's mapping XML: where each sensor was worn.")
    ] = None,
    sites: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these of the sensors.")] = None,
    calibrated: Annotated[
        bool,
        typer.Option("--calibrated", help="The table holds segment orientations and acceleration without gravity."),
    ] = False,
    pose: Annotated[str, typer.Option(help="How the wearer stands at the start: arms-down or t-pose.")] = "arms-down",
    radar_height: RadarHeight = None,
    radar_tilt: RadarTilt = None,
    model: ModelFile = None,
    denoising_steps: Steps = None,
    rate: Rate = None,
    fps: Fps = None,
    osim: Osim = None,
    in_place: InPlace = False,
    bone_names: BoneNames = "smpl",
) -> None:
    """Turn an IMU or radar recording into full-body motion.

    The output's suffix picks the format: .npz, .bvh, .glb, .gltf, .smpl.npz, .trc, .c3d, .csv, or .mot with --osim.
    """
    from nocam.formats.mot import check_model
    from nocam.formats.motions import writer_for
    from nocam.formats.recordings import input_files
    from nocam.pipeline.track import track

    refuse_overwrite(output, [*input_files(inputs), *filter(None, [model, rig, osim])])
    writer_for(output, bone_names)
    check_model(output, osim is not None)
    motion = track(
        inputs, height=height, map=map, sites=sites, calibrated=calibrated, pose=pose, radar_height=radar_height,
        radar_tilt=radar_tilt, model=model, denoising_steps=denoising_steps, rate=rate, fps=fps, rig=rig, osim=osim,
        in_place=in_place,
    )  # fmt: skip
    for note in motion.notes:
        say(note)
    save(motion, output, bone_names)


def save(motion: Motion, output: Path, bone_names: str = "smpl") -> None:
    motion.save(output, bone_names)
    units = ", in centimetres" if output.suffix.lower() == ".bvh" else ""
    say(f"Wrote {output}: {len(motion)} frames at {motion.fps:.5g} Hz{units}.")
