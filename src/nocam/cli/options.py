"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.errors import NocamError

MotionFile = Annotated[Path, typer.Argument(help="A motion: nocam's .npz, AMASS, BVH, AMC, or .mot with --osim.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write; its suffix picks the format.")]
ModelFile = Annotated[Path | None, typer.Option(help="A model file to use in place of the shipped one.")]
Steps = Annotated[
    str | None,
    typer.Option(metavar="N|A,B", help="For a diffusionposer model: how many steps, or the levels to visit."),
]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="The rate of a file that has no usable clock.")]
Fps = Annotated[float | None, typer.Option(metavar="HZ", help="The frame rate of the output. [default: the input's]")]
RadarHeight = Annotated[float | None, typer.Option(metavar="M", help="From the floor to the radar, in metres.")]
RadarTilt = Annotated[float | None, typer.Option(metavar="DEGREES", help="How far the radar looks down.")]
Faults = Annotated[
    str, typer.Option(help="clean; off-bone (9° mounting error); or typical (every fault of real sensors).")
]
Insoles = Annotated[bool, typer.Option("--insoles", help="Add heel and toe contacts.")]
Osim = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The person's scaled OpenSim model (Lai or Rajagopal), for .mot.")
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Remove the travel, as on a treadmill.")]
BoneNames = Annotated[str, typer.Option(metavar="smpl|mixamo", help="The names of the bones in BVH and glTF.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes all that is random.")]
Inputs = Annotated[list[Path], typer.Argument(help="The files of a recording, or a folder or zip of one or more.")]
Height = Annotated[float | None, typer.Option(metavar="M", help="The person's height in metres.")]
Map = Annotated[list[str] | None, typer.Option(metavar="ID=SITE", help="Where a sensor was worn, or none; repeat it.")]
RigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A rig file, as `nocam check` drafts, or OpenSense's mapping XML.")
]
Sites = Annotated[str | None, typer.Option(metavar="A,B", help="Use only these of the sensors.")]
Calibrated = Annotated[
    bool, typer.Option("--calibrated", help="The samples are segment orientations and acceleration without gravity.")
]
Pose = Annotated[str | None, typer.Option(help="How the wearer stands to calibrate: arms-down (default) or t-pose.")]
Calibration = Annotated[
    Path | None, typer.Option(metavar="TRIAL", help="Calibrate from this static or walking trial: its path or name.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
ReportName = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="NAME", help="Also write NAME.json and NAME.md.")
]
BodyModel = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Your own SMPL file (.pkl or .npz), for joints and sensor sites.")
]
Predictions = Annotated[
    list[str] | None, typer.Option(metavar="NAME=PATH", help="Score another system's saved poses too; repeat it.")
]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting; repeat it.")]
Runs = Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs and the tables.")]
Port = Annotated[
    int,
    typer.Option(min=0, max=65535, help="The viewer's port on 127.0.0.1. [default: any free one]", show_default=False),
]


def systems(predictions: list[str] | None) -> dict[str, str]:
    paths = {name: path for name, _, path in (pair.partition("=") for pair in predictions or [])}
    if len(paths) < len(predictions or []) or not all([*paths, *paths.values()]):
        raise NocamError("Expected each --predictions as NAME=PATH with a name of its own, as in PIP=results/pip.")
    return paths


def changes(settings: list[str] | None) -> dict[str, str]:
    return {name.strip(): value for name, _, value in (setting.partition("=") for setting in settings or [])}
