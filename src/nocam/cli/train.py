"""`nocam train`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.evaluate import BodyModel
from nocam.cli.options import RadarHeight, RadarTilt, Rate, Seed, say
from nocam.errors import NocamError

_RECIPES = (
    "For IMUs: imu, imu-facing, diffusionposer, diffusionposer-small, conditional-transformer. "
    "On OpenSim's skeleton: diffusionposer-opensim, conditional-transformer-opensim. "
    "For radar: radar, mmdiff-mmfi, mmdiff-mmbody. A wrong name lists every recipe."
)
_EXTRAS = {"train": ("torch", "accelerate", "onnx", "tensorboard"), "plots": ("matplotlib",)}
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting; repeat it.")]
Runs = Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs and the tables.")]


def train(
    recipe: Annotated[str, typer.Argument(help=_RECIPES)],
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
    from nocam.learn import trainer
    from nocam.learn.corpus_files import CorpusFiles
    from nocam.learn.diffusionposer.recipe import OnOpenSim
    from nocam.learn.mmdiff.recipe import MmDiffRecipe
    from nocam.learn.radar.own_data import train_on_own_data
    from nocam.learn.radar.recipe import RadarRecipe
    from nocam.learn.recipes import recipe_named
    from nocam.pipeline.options import mounting

    chosen, start_from = recipe_named(recipe, changes(settings), start)
    budget = None if steps is None and minutes is None else trainer.Budget(steps, minutes)
    paths = [*data, *(more_data or [])]
    for option, value, applies in (
        ("--body-model", body_model, not isinstance(chosen, RadarRecipe | MmDiffRecipe | OnOpenSim)),
        ("--osim", osim, isinstance(chosen, OnOpenSim)),
        ("--rate", rate, not isinstance(chosen, MmDiffRecipe)),
        ("--radar-height", radar_height, isinstance(chosen, RadarRecipe)),
        ("--radar-tilt", radar_tilt, isinstance(chosen, RadarRecipe)),
    ):
        if value is not None and not applies:
            raise NocamError(f"The recipe {recipe} has no use for this option. Leave out {option}.")
    if isinstance(chosen, RadarRecipe):
        placed = mounting(radar_height, radar_tilt)
        model = train_on_own_data(chosen, paths, output, budget, seed, start_from, rate, placed, say)
    else:
        # With no option to bring along, the trainer reads the data itself, once it has checked the folder.
        options = body_model, rate, start_from, osim
        prepared = chosen.data(CorpusFiles(paths, *options)) if any(options) else None
        inputs = [*paths, *filter(None, [body_model, osim])]
        model = trainer.train(chosen, inputs, output, budget, seed, start_from, prepared)
    say(f"Wrote {model}. Curves: tensorboard --logdir {output}")


def need(*extras: str) -> None:
    if missing := [name for extra in extras for name in _EXTRAS[extra] if not find_spec(name)]:
        raise NocamError(
            f'This needs {", ".join(missing)}. In nocam\'s folder, run: pip install ".[{",".join(extras)}]"'
        )


def changes(settings: list[str] | None) -> dict[str, str]:
    return {name.strip(): value for name, _, value in (setting.partition("=") for setting in settings or [])}
