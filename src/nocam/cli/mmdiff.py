"""`nocam mmdiff`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say, show
from nocam.cli.options import (
    Json,
    ReportName,
    Runs,
    Seed,
    Settings,
    changes,
)
from nocam.extras import need

app = typer.Typer(help="Rerun the mmDiff paper on MM-Fi or mmBody.", no_args_is_help=True, rich_markup_mode=None)
Trained = Annotated[Path, typer.Argument(help="A model of mmdiff-mmfi or mmdiff-mmbody, or its run's folder.")]
Root = Annotated[Path, typer.Argument(help="The folder of MM-Fi or mmBody.")]


@app.command()
def table(
    name: Annotated[str, typer.Argument(help="methods, steps, betas, limb-weight, history, anchors, or all.")],
    data: Root,
    output: Runs,
    settings: Settings = None,
    seed: Seed = 0,
) -> None:
    """Train and score each row of a table. Repeat the command to resume it."""
    need("train")
    from nocam.evaluate.mmdiff_tables import TABLES, paper_table

    for each in TABLES if name == "all" else [name]:
        print(paper_table(each, data, output, changes(settings), seed, say).markdown(), end="\n" * (name == "all"))


@app.command("eval")
def evaluate(
    model: Trained, data: Root, settings: Settings = None, output: ReportName = None, json: Json = False
) -> None:
    """Score a model on the test recordings of the split that it was trained for."""
    need("train")
    from nocam.evaluate.mmdiff import evaluate_mmdiff
    from nocam.evaluate.report import check_report

    check_report(output, [model])
    show(evaluate_mmdiff(model, data, changes(settings)), output, json)


@app.command()
def plot(
    model: Trained,
    data: Annotated[Path, typer.Argument(help="The folder of MM-Fi or mmBody, or a labelled radar data set (.npz).")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the pictures.")],
    recording: Annotated[int, typer.Option(min=0, help="Which test recording, counted from 0.")] = 0,
    frames: Annotated[int, typer.Option(min=1, help="How many of its frames.")] = 300,
    frame: Annotated[int | None, typer.Option(min=0, help="The one shown in detail. [default: the middle]")] = None,
    settings: Settings = None,
) -> None:
    """Draw denoising, attention, neighbourhoods, continuity and limb lengths."""
    need("train", "plots")
    from nocam.evaluate.mmdiff_plots import plot_mmdiff

    paths = plot_mmdiff(model, data, output, recording, frame, frames, changes(settings))
    say(f"Wrote {', '.join(path.name for path in paths)} in {output}.")
