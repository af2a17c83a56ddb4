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
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting; repeat it.")
    ] = None,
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
    if missing := [name for name in ("torch", "accelerate", "onnx", "tensorboard") if not find_spec(name)]:
        raise NocamError(f'Training needs {", ".join(missing)}. In nocam\'s folder, run: pip install ".[train]"')
    from nocam.learn import trainer
    from nocam.learn.corpus_files import CorpusFiles
    from nocam.learn.diffusionposer.recipe import OnOpenSim
    from nocam.learn.mmdiff.recipe import MmDiffRecipe
    from nocam.learn.radar.own_data import train_on_own_data
    from nocam.learn.radar.recipe import RadarRecipe
    from nocam.learn.recipes import recipe_named
    from nocam.pipeline.options import mounting

    changes = {name.strip(): value for name, _, value in (setting.partition("=") for setting in settings or [])}
    chosen, start_from = recipe_named(recipe, changes, start)
    budget = None if steps is None and minutes is None else trainer.Budget(steps, minutes)
    paths = [*data, *(more_data or [])]
    if body_model and isinstance(chosen, RadarRecipe | MmDiffRecipe):
        raise NocamError(
            f"{recipe} learns from radar data, which have no use for a body model. Leave out --body-model."
        )
    if osim and not isinstance(chosen, OnOpenSim):
        raise NocamError(f"{recipe} is not on OpenSim's skeleton. Leave out --osim, or train diffusionposer-opensim.")
    if body_model and isinstance(chosen, OnOpenSim):
        raise NocamError(f"{recipe} takes its body from an OpenSim model. Leave out --body-model.")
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
