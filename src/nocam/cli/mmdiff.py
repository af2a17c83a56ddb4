"""`nocam mmdiff`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.evaluate import Json, ReportName, check_output, show
from nocam.cli.options import Seed, say
from nocam.errors import NocamError

app = typer.Typer(help="Rerun the mmDiff paper on MM-Fi or mmBody.", no_args_is_help=True, rich_markup_mode=None)
Trained = Annotated[Path, typer.Argument(help="A model of mmdiff-mmfi or mmdiff-mmbody, or its run's folder.")]
Root = Annotated[Path, typer.Argument(help="The folder of MM-Fi or mmBody.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting; repeat it.")]


@app.command()
def table(
    name: Annotated[str, typer.Argument(help="methods, steps, betas, limb-weight, history or anchors.")],
    data: Root,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs and the tables.")],
    settings: Settings = None,
    seed: Seed = 0,
) -> None:
    """Train and score each row of a table. Repeat the command to resume it."""
    _need("train")
    from nocam.evaluate.mmdiff_tables import paper_table

    print(paper_table(name, data, output, _changes(settings), seed, say).markdown(), end="")


@app.command("eval")
def evaluate(
    model: Trained, data: Root, settings: Settings = None, output: ReportName = None, json: Json = False
) -> None:
    """Score a model on the test recordings of the split that it was trained for."""
    _need("train")
    from nocam.evaluate.mmdiff import evaluate_mmdiff

    check_output(output, [model])
    show(evaluate_mmdiff(model, data, _changes(settings)), output, json)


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
    _need("train", "plots")
    from nocam.evaluate.mmdiff_plots import plot_mmdiff

    paths = plot_mmdiff(model, data, output, recording, frame, frames, _changes(settings))
    say(f"Wrote {', '.join(path.name for path in paths)} in {output}.")


def _need(*extras: str) -> None:
    modules = {"train": ("torch", "accelerate", "onnx", "tensorboard"), "plots": ("matplotlib",)}
    if missing := [name for extra in extras for name in modules[extra] if not find_spec(name)]:
        raise NocamError(
            f'This needs {", ".join(missing)}. In nocam\'s folder, run: pip install ".[{",".join(extras)}]"'
        )


def _changes(settings: list[str] | None) -> dict[str, str]:
    return {name.strip(): value for name, _, value in (setting.partition("=") for setting in settings or [])}
