"""`nocam train`: from a recipe's name and a user's files to a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.diffusionposer.recipe import OnOpenSim
from nocam.learn.mmdiff.recipe import MmDiffRecipe
from nocam.learn.radar.own_data import train_on_own_data
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.recipes import recipe_named
from nocam.learn.trainer import Budget, train
from nocam.pipeline.options import mounting


def train_named(
    name: str,
    paths: Sequence[PathLike],
    folder: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    start: str | None = None,
    settings: Mapping[str, Any] | None = None,
    body_model: PathLike | None = None,
    osim: PathLike | None = None,
    seed: int = 0,
    rate: float | None = None,
    radar_height: float | None = None,
    radar_tilt: float | None = None,
    say: Callable[[str], None] = print,
) -> Path:
    """The options are those of the command. Returns the model file."""
    if os.environ.get("RANK", "0") != "0":  # of torchrun's processes, the first speaks for all
        say = _say_nothing
    recipe, start_from = recipe_named(name, settings or {}, start)
    budget = None if steps is None and minutes is None else Budget(steps, minutes)
    for option, value, applies in (
        ("--body-model", body_model, not isinstance(recipe, RadarRecipe | MmDiffRecipe | OnOpenSim)),
        ("--osim", osim, isinstance(recipe, OnOpenSim)),
        ("--rate", rate, not isinstance(recipe, MmDiffRecipe)),
        ("--radar-height", radar_height, isinstance(recipe, RadarRecipe)),
        ("--radar-tilt", radar_tilt, isinstance(recipe, RadarRecipe)),
    ):
        if value is not None and not applies:
            raise NocamError(f"The recipe {name} has no use for this option. Leave out {option}.")
    if isinstance(recipe, RadarRecipe):
        placed = mounting(radar_height, radar_tilt)
        model = train_on_own_data(recipe, paths, folder, budget, seed, start_from, rate, placed, say)
    else:
        # With no option to bring along, the trainer reads the data itself, once it has checked the folder.
        options = body_model, rate, start_from, osim
        prepared = recipe.data(CorpusFiles(paths, *options)) if any(options) else None
        model = train(recipe, [*paths, *filter(None, [body_model, osim])], folder, budget, seed, start_from, prepared)
    say(f"Wrote {model}. Curves: tensorboard --logdir {folder}")
    return model


def _say_nothing(message: str) -> None:
    pass
