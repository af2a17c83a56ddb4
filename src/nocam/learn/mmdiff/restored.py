"""A model file with its recipe, and back in PyTorch to watch it at work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from nocam.body.keypoint_shape import KEYPOINTS
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.learn.mmdiff.diffusion import PoseDiffusion
from nocam.learn.mmdiff.first_stage import GlobalContext
from nocam.learn.mmdiff.grouping import nearest
from nocam.learn.mmdiff.recipe import RECIPES, MmDiffRecipe
from nocam.learn.recipe import Arrays
from nocam.learn.restored import restored
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from jaxtyping import Float

Run = Callable[..., Arrays]
"""Like `Model.run`."""


def load_with_recipe(path: Model | PathLike) -> tuple[Model, MmDiffRecipe]:
    model = load_model(path, *(recipe.kind for recipe in RECIPES))
    stored = model.description["recipe"]
    for recipe in RECIPES:
        if recipe.name == stored["name"]:
            return model, recipe.changed(stored["settings"])
    raise NocamError(f'{model.path} is from the recipe "{stored["name"]}". Expected mmdiff-mmfi or mmdiff-mmbody.')


@dataclass(frozen=True)
class Inside:
    """One frame. Places are relative to the estimated pelvis."""

    points: Float[np.ndarray, "point 3"]
    tokens: Float[np.ndarray, "token 3"]
    attention: Float[np.ndarray, "layer 17 17+token"]
    """Of each joint's token over the joints' and the points', averaged over the heads."""
    poses: Float[np.ndarray, "step+1 17 3"]
    """From the coarse pose to the result."""
    neighbours: list[Float[np.ndarray, "17 neighbour 3"]]
    """For each step and joint, the points of its local context. Empty for a model without one."""


class Watcher:
    """Runs a model, and keeps what went on inside it in the last frame."""

    def __init__(self, model: Model) -> None:
        running, self._recipe = restored(model), load_with_recipe(model)[1]
        network = running.network
        first, diffusion = network.encoder, network.refiner
        if not (isinstance(first, GlobalContext) and isinstance(diffusion, PoseDiffusion)):
            raise NocamError(f"{model.path} has the method {self._recipe.method}. Expected mmdiff or diffpose.")
        self._run = running.run
        self.coarse: list[Float[np.ndarray, "frame 17 3"]] = []
        """The first stage's poses in each call so far."""
        self._seen: dict[str, list[Any]] = {}
        watched = [("tokens", first.tokens), ("refiner", diffusion), ("steps", diffusion.denoiser)]
        watched += [("attention", part) for part in first.transformer.modules() if isinstance(part, torch.nn.Softmax)]
        for name, module in watched:
            module.register_forward_hook(lambda _, *seen, name=name: self._seen.setdefault(name, []).append(seen))

    def run(self, **inputs: np.ndarray) -> Arrays:
        self._seen.clear()
        outputs = self._run(**inputs)
        self.coarse.append(self._seen["refiner"][-1][0][0].pose.numpy())
        return outputs

    def inside(self) -> Inside:
        seen, recipe = self._seen, self._recipe
        ((frames,), result), ((clouds, _), tokens) = seen["refiner"][-1], seen["tokens"][-1]
        places, present = frames.points[-1:, :, :3], frames.present[-1:]
        shift = (clouds[-1, ..., :3].flatten(0, 1) - places[0])[present[0]].mean(0)
        real = torch.cat([torch.ones(KEYPOINTS, dtype=torch.bool), tokens.present[-1]])
        attention = [weights[-1, :, :KEYPOINTS].mean(0)[:, real] for _, weights in seen["attention"][-recipe.layers :]]
        poses = torch.stack([*(given[0][-1].mean(0) for given, _ in seen["steps"]), result[-1]])
        neighbours = []
        if recipe.method == "mmdiff" and "local" in recipe.conditions:
            for pose in poses[:-1]:
                anchors = (pose if recipe.moving_anchors else poses[0])[None]
                count = min(recipe.local_neighbours, int(present.sum()))
                neighbours.append(places[0, nearest(anchors, places, present, count)[1][0]].numpy())
        return Inside(
            places[present].numpy(), (tokens.places[-1][tokens.present[-1]] - shift).numpy(),
            torch.stack(attention).numpy(), poses.numpy(), neighbours,
        )  # fmt: skip
