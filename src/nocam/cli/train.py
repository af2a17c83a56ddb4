"""`nocam train`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say
from nocam.cli.options import (
    BodyModel,
    RadarHeight,
    RadarTilt,
    Rate,
    Seed,
    Settings,
    changes,
)
from nocam.extras import need


def train(
    recipe: Annotated[
        str, typer.Argument(help="imu, radar, diffusionposer, mmdiff-mmfi and more. A wrong name lists them all.")
    ],
    data: Annotated[list[Path], typer.Option(metavar="PATH...", help="The files or folders to learn from.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder. Repeat a command to resume it.")],
    more_data: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    steps: Annotated[int | None, typer.Option(help="The budget in steps. [default: the recipe's]")] = None,
    minutes: Annotated[float | None, typer.Option(help="The budget in minutes.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help='Start from a model file, or from "shipped".')
    ] = None,
    settings: Settings = None,
    body_model: BodyModel = None,
    osim: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For the -opensim recipes: the model to fit other motion to.")
    ] = None,
    seed: Seed = 0,
    rate: Rate = None,
    radar_height: RadarHeight = None,
    radar_tilt: RadarTilt = None,
) -> None:
    """Train a model, on a CPU or a GPU."""
    need("train")
    from nocam.learn.runs import train_named

    train_named(
        recipe, [*data, *(more_data or [])], output, steps=steps, minutes=minutes, start=start,
        settings=changes(settings), body_model=body_model, osim=osim, seed=seed, rate=rate, radar_height=radar_height,
        radar_tilt=radar_tilt, say=say,
    )  # fmt: skip
