"""Options that several commands share, and the way they speak."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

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


def printable(message: str) -> str:
    """Control characters from users' files don't reach the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in message)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
