"""`nocam eval`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say, show
from nocam.cli.options import (
    BodyModel,
    Faults,
    Insoles,
    Json,
    ModelFile,
    Predictions,
    Rate,
    ReportName,
    Seed,
    Steps,
    systems,
)
from nocam.files import refuse_overwrite

app = typer.Typer(help="Measure a model's accuracy on labelled data.", no_args_is_help=True, rich_markup_mode=None)
Subjects = Annotated[str | None, typer.Option(metavar="A,B", help="Score only these people.")]
MotionData = Annotated[
    list[Path], typer.Argument(help="Files or folders: motion files, BVH, AMC, .mot, AMASS, DIP-IMU, TotalCapture.")
]


@app.command()
def imu(
    data: MotionData,
    sites: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="A sensor set, all, or random:N; repeat it. [default: pelvis, head, wrists, shanks]"
        ),
    ] = None,
    faults: Faults = "clean",
    insoles: Insoles = False,
    subjects: Subjects = None,
    joined: Annotated[
        float | None, typer.Option(metavar="MINUTES", min=0.1, max=600, help="Join the clips into one long recording.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Simulate sensors even where the data have real ones.")
    ] = False,
    predictions: Predictions = None,
    body_model: BodyModel = None,
    osim: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fit the poses to this OpenSim model, and score its joints.")
    ] = None,
    model: ModelFile = None,
    denoising_steps: Steps = None,
    rate: Rate = None,
    seed: Seed = 0,
    output: ReportName = None,
    json: Json = False,
) -> None:
    """Track real or simulated sensors on known motion, and compare."""
    from nocam.evaluate.imu import evaluate_imu
    from nocam.evaluate.report import check_report
    from nocam.imu.sites import SIX_SITES

    check_report(output, data)
    report = evaluate_imu(
        data, sites or [SIX_SITES], model, faults, insoles, _split(subjects), joined, seed, simulated=simulated,
        body_model=body_model, predictions=systems(predictions), denoising_steps=denoising_steps, rate=rate, osim=osim,
    )  # fmt: skip
    show(report, output, json)


@app.command()
def sweep(
    data: MotionData,
    tables: Annotated[
        str | None,
        typer.Option(metavar="4,5,6", help="Which of the paper's tables. [default: all that the data allow]"),
    ] = None,
    figure: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw figure 2 (.png, .svg or .pdf).")] = None,
    faults: Faults = "clean",
    subjects: Subjects = None,
    body_model: BodyModel = None,
    model: ModelFile = None,
    denoising_steps: Steps = None,
    rate: Rate = None,
    seed: Seed = 0,
    output: ReportName = None,
    json: Json = False,
) -> None:
    """Score the IMU sensor sets of DiffusionPoser's tables 4 to 6."""
    from nocam.evaluate.report import check_report
    from nocam.evaluate.sweep import check_figure, sweep_sensors, write_figure

    check_report(output, data)
    if figure:
        check_figure(figure, _split(tables))
        refuse_overwrite(figure, data)
    report = sweep_sensors(
        data, _split(tables), model, faults, _split(subjects), seed, body_model=body_model,
        denoising_steps=denoising_steps, rate=rate, progress=say,
    )  # fmt: skip
    show(report, output, json)
    if figure:
        write_figure(report, figure)
        say(f"Wrote {figure}.")


@app.command()
def radar(
    data: Annotated[list[Path], typer.Argument(help="Labelled radar data sets (.npz).")],
    subjects: Subjects = None,
    model: ModelFile = None,
    output: ReportName = None,
    json: Json = False,
) -> None:
    """Track labelled point clouds and compare."""
    from nocam.evaluate.radar import evaluate_radar
    from nocam.evaluate.report import check_report

    check_report(output, data)
    show(evaluate_radar(data, model, _split(subjects)), output, json)


def _split(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]
