"""`nocam track`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nocam.cli.options import Fps, ModelFile, Output, RadarHeight, RadarTilt, Rate, Steps, say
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
) -> None:
    """Turn an IMU or radar recording into full-body motion (.npz or .bvh)."""
    from nocam.formats.motions import writer_for
    from nocam.formats.recordings import input_files
    from nocam.pipeline.track import track

    refuse_overwrite(output, [*input_files(inputs), *filter(None, [model])])
    writer_for(output)
    motion = track(
        inputs, height=height, map=map, sites=sites, calibrated=calibrated, pose=pose, radar_height=radar_height,
        radar_tilt=radar_tilt, model=model, denoising_steps=denoising_steps, rate=rate, fps=fps,
    )  # fmt: skip
    for note in motion.notes:
        say(note)
    save(motion, output)


def save(motion: Motion, output: Path) -> None:
    motion.save(output)
    units = ", in centimetres" if output.suffix.lower() == ".bvh" else ""
    say(f"Wrote {output}: {len(motion)} frames at {motion.fps:.5g} Hz{units}.")
