"""`nocam simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nocam.cli.messages import say, say_all
from nocam.cli.options import (
    BodyModel,
    Faults,
    Insoles,
    Output,
    Seed,
)
from nocam.files import refuse_overwrite

if TYPE_CHECKING:
    from nocam.formats.datasets.clip import Clip

app = typer.Typer(help="Write what sensors would record of a motion.", no_args_is_help=True, rich_markup_mode=None)
Source = Annotated[Path, typer.Argument(help="A motion file, BVH, AMC, or a trial of AMASS, DIP-IMU or TotalCapture.")]
MotionRate = Annotated[float | None, typer.Option(metavar="HZ", help="The frame rate of a motion that states none.")]


@app.command()
def imu(
    motion: Source,
    output: Output,
    sites: Annotated[str, typer.Option(metavar="A,B", help="Where the sensors are worn.")] = "all",
    faults: Faults = "clean",
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Write segment orientations, as research data do.")
    ] = False,
    insoles: Insoles = False,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Samples a second. [default: the motion's]")] = None,
    body_model: BodyModel = None,
    motion_rate: MotionRate = None,
    seed: Seed = 0,
) -> None:
    """An IMU table (.csv). Unless --calibrated, it begins 2 s before the motion, with the wearer standing still."""
    from nocam.pipeline.simulate import write_simulated_imu

    clip = _read(motion, output, motion_rate, body_model)
    write_simulated_imu(clip.motion, output, sites, faults, calibrated, insoles, rate, seed, skin=clip.skin)
    say(f"Wrote {output}.")


@app.command()
def radar(
    motion: Source,
    output: Output,
    rate: Annotated[float, typer.Option(metavar="HZ", help="Frames a second.")] = 10.0,
    distance: Annotated[float, typer.Option(metavar="M", help="From the radar to the middle of their path.")] = 2.0,
    radar_height: Annotated[float, typer.Option(metavar="M", help="From the floor to the radar.")] = 1.0,
    radar_tilt: Annotated[float, typer.Option(metavar="DEGREES", help="How far the radar looks down.")] = 0.0,
    device: Annotated[str, typer.Option(help="The board: iwr1443, iwr6843isk or iwr6843aop.")] = "iwr1443",
    motion_rate: MotionRate = None,
    seed: Seed = 0,
) -> None:
    """A radar table (.csv) or a TI UART capture (.bin)."""
    from nocam.pipeline.simulate import write_simulated_radar

    write_simulated_radar(
        _read(motion, output, motion_rate).motion, output, rate, distance, radar_height, radar_tilt, seed, device
    )
    say(f"Wrote {output}.")


def _read(motion: Path, output: Path, rate: float | None, body_model: Path | None = None) -> Clip:
    from nocam.formats.datasets.body_model import load_body_model
    from nocam.formats.motion_inputs import read_clip

    refuse_overwrite(output, [motion])
    clip = read_clip(motion, rate, load_body_model(body_model))
    say_all(clip.motion.notes)
    return clip
