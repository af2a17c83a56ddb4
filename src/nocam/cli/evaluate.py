"""`nocam eval`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nocam.cli.options import Faults, Insoles, ModelFile, Seed
from nocam.errors import NocamError

if TYPE_CHECKING:
    from nocam.evaluate.report import Report

app = typer.Typer(help="Measure a model's accuracy on labelled data.", no_args_is_help=True, rich_markup_mode=None)
Subjects = Annotated[str | None, typer.Option(metavar="A,B", help="Score only these people.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of Markdown.")]


@app.command()
def imu(
    data: Annotated[list[Path], typer.Argument(help="Corpus or motion files (.npz).")],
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
    model: ModelFile = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Simulate sensors on known motion, track them and compare."""
    from nocam.evaluate.imu import evaluate_imu
    from nocam.imu.sites import SIX_SITES

    _print(evaluate_imu(data, sites or [SIX_SITES], model, faults, insoles, _split(subjects), joined, seed), json)


@app.command()
def radar(
    data: Annotated[list[Path], typer.Argument(help="Labelled radar data sets (.npz).")],
    subjects: Subjects = None,
    model: ModelFile = None,
    json: Json = False,
) -> None:
    """Track labelled point clouds and compare."""
    from nocam.evaluate.radar import evaluate_radar

    people = _split(subjects)
    if people and not all(person.isdecimal() for person in people):
        raise NocamError(f'--subjects is "{subjects}". Expected numbers, as in --subjects 1,3.')
    _print(evaluate_radar(data, model, [int(person) for person in people] if people else None), json)


def _split(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


def _print(report: Report, json: bool) -> None:
    print(report.json() if json else report.markdown(), end="")
