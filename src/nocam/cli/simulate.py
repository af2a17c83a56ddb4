"""`nocam simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import Faults, Insoles, Output, Seed, say
from nocam.files import refuse_overwrite

app = typer.Typer(help="Write what sensors would record of a motion.", no_args_is_help=True, rich_markup_mode=None)
MotionFile = Annotated[Path, typer.Argument(help="A motion file (.npz).")]


@app.command()
def imu(
    motion: MotionFile,
    output: Output,
    sites: Annotated[str, typer.Option(metavar="A,B", help="Where the sensors are worn.")] = "all",
    faults: Faults = "clean",
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Write segment orientations, as research data do.")
    ] = False,
    insoles: Insoles = False,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Samples a second. [default: the motion's]")] = None,
    seed: Seed = 0,
) -> None:
    """An IMU table (.csv). Unless --calibrated, it begins 2 s before the motion, with the wearer standing still."""
    from nocam.formats.npz import load_motion
    from nocam.pipeline.simulate import write_simulated_imu

    refuse_overwrite(output, [motion])
    write_simulated_imu(load_motion(motion), output, sites, faults, calibrated, insoles, rate, seed)
    say(f"Wrote {output}.")


@app.command()
def radar(
    motion: MotionFile,
    output: Output,
    rate: Annotated[float, typer.Option(metavar="HZ", help="Frames a second.")] = 10.0,
    distance: Annotated[float, typer.Option(metavar="M", help="From the radar to the person at the start.")] = 2.0,
    radar_height: Annotated[float, typer.Option(metavar="M", help="From the floor to the radar.")] = 1.0,
    radar_tilt: Annotated[float, typer.Option(metavar="DEGREES", help="How far the radar looks down.")] = 0.0,
    seed: Seed = 0,
) -> None:
    """A radar table (.csv) or a TI UART capture (.bin)."""
    from nocam.formats.npz import load_motion
    from nocam.pipeline.simulate import write_simulated_radar

    refuse_overwrite(output, [motion])
    write_simulated_radar(load_motion(motion), output, rate, distance, radar_height, radar_tilt, seed)
    say(f"Wrote {output}.")
