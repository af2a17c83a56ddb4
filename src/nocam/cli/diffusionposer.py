"""`nocam diffusionposer`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say
from nocam.cli.options import (
    BodyModel,
    Predictions,
    Runs,
    Seed,
    Settings,
    changes,
    systems,
)
from nocam.extras import need


def diffusionposer(
    amass: Annotated[Path, typer.Argument(help="AMASS's folder, to train on.")],
    totalcapture: Annotated[Path, typer.Argument(help="TotalCapture's sensors and poses, to test on.")],
    output: Runs,
    dip: Annotated[Path | None, typer.Option(metavar="FOLDER", help="DIP-IMU, for fine-tuning and table 3.")] = None,
    body_model: BodyModel = None,
    predictions: Predictions = None,
    settings: Settings = None,
    seed: Seed = 0,
) -> None:
    """Rerun the DiffusionPoser paper. Repeat the command to resume it."""
    need("train", "plots")
    from nocam.evaluate.diffusionposer_paper import rerun_paper

    options = dip, body_model, systems(predictions), changes(settings), seed, say
    for report in rerun_paper(amass, totalcapture, output, *options):
        print(report.markdown())
    say(f"Wrote the tables and figure2.png in {output}.")
