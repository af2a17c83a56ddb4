"""Every recipe, by name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from nocam.errors import NocamError, unknown
from nocam.imu.denoiser import layout_of
from nocam.learn.diffusionposer import recipe as diffusionposer
from nocam.learn.fusion.recipe import FusionRecipe
from nocam.learn.imu.facing import FacingRecipe
from nocam.learn.imu.mounting import MountingRecipe
from nocam.learn.imu.recipe import ImuRecipe
from nocam.learn.mmdiff import recipe as mmdiff
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.recipe import Recipe
from nocam.runtime.model import Model, load_model

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe
    for recipe in (
        ImuRecipe(),
        FacingRecipe(),
        MountingRecipe(),
        RadarRecipe(),
        FusionRecipe(),
        *diffusionposer.RECIPES,
        *mmdiff.RECIPES,
    )
}


def recipe_named(name: str, changes: Mapping[str, Any], start: str | None = None) -> tuple[Recipe, Model | None]:
    """The recipe with these changes, and the model to start from: a file, or "shipped".

    A run that starts from a model takes that model's settings, which fix the network's size, but not its schedule.
    """
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    recipe = RECIPES[name]
    if start is None:
        return recipe.changed(changes), None
    model = load_model(None if start == "shipped" else start, recipe.kind)
    if isinstance(recipe, diffusionposer.WindowRecipe) and layout_of(model) is not recipe.layout:
        raise NocamError(f"{model.path} is on another skeleton than {name}. Leave out --from.")
    own = {field.name for field in fields(recipe)} - {field.name for field in fields(Recipe)}
    inherited = {key: value for key, value in model.description["recipe"]["settings"].items() if key in own}
    return recipe.changed({**inherited, **recipe.fine_tuning}).changed(changes), model
