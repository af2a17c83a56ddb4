"""`nocam eval`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nocam.cli.options import Faults, Insoles, ModelFile, Rate, Seed, Steps, say
from nocam.errors import NocamError
from nocam.files import refuse_overwrite

if TYPE_CHECKING:
    from nocam.evaluate.report import Report

app = typer.Typer(help="Measure a model's accuracy on labelled data.", no_args_is_help=True, rich_markup_mode=None)
Subjects = Annotated[str | None, typer.Option(metavar="A,B", help="Score only these people.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of Markdown.")]
ReportName = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="NAME", help="Also write NAME.json and NAME.md.")
]
BodyModel = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Your own SMPL file (.pkl or .npz), for joints and sensor sites.")
]
Predictions = Annotated[
    list[str] | None, typer.Option(metavar="NAME=PATH", help="Score another system's saved poses too; repeat it.")
]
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
    from nocam.imu.sites import SIX_SITES

    check_output(output, data)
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
    from nocam.evaluate.sweep import check_figure, sweep_sensors, write_figure

    check_output(output, data)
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

    check_output(output, data)
    people = _split(subjects)
    if people and not all(person.isdecimal() for person in people):
        raise NocamError(f'--subjects is "{subjects}". Expected numbers, as in --subjects 1,3.')
    show(evaluate_radar(data, model, [int(person) for person in people] if people else None), output, json)


def systems(predictions: list[str] | None) -> dict[str, str]:
    paths = {name: path for name, _, path in (pair.partition("=") for pair in predictions or [])}
    if len(paths) < len(predictions or []) or not all([*paths, *paths.values()]):
        raise NocamError("Expected each --predictions as NAME=PATH with a name of its own, as in PIP=results/pip.")
    return paths


def _split(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


def check_output(name: Path | None, inputs: list[Path]) -> None:
    from nocam.evaluate.report import report_files

    if name and name.is_dir():
        raise NocamError(f"{name} is a folder. Give a name in it, as in {name / 'report'}.")
    for path in report_files(name) if name else ():
        refuse_overwrite(path, inputs)


def show(report: Report, name: Path | None, json: bool) -> None:
    """Print the report first, so that a long run's figures outlive a failure to write them."""
    from nocam.evaluate.report import report_files

    print(report.json() if json else report.markdown(), end="")
    if name:
        report.save(name)
        say(f"Wrote {' and '.join(map(str, report_files(name)))}.")
