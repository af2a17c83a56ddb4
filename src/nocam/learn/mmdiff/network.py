"""A first stage and a refiner behind the radar models' interface, trained one after the other."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nocam.errors import NocamError
from nocam.learn.mmdiff.first_stage import Frames, Stacked, StackingStage
from nocam.learn.radar.network import RadarNetwork
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.recipe import Batch, Graph

if TYPE_CHECKING:
    from nocam.learn.mmdiff.diffusion import PoseDiffusion
    from nocam.learn.mmdiff.poseformer import PoseFormer
    from nocam.learn.mmdiff.recipe import MmDiffRecipe


class MmDiffNetwork(RadarNetwork):
    """Every window of a batch starts with `stack` frames that only lend their points to those after them."""

    encoder: StackingStage

    def __init__(self, recipe: MmDiffRecipe, first: StackingStage, refiner: PoseDiffusion | PoseFormer | None) -> None:
        super().__init__(RadarRecipe(conditions=(), own_doubt=1.0), first)
        first.requires_grad_(not recipe.frozen)
        self.settings, self.refiner = recipe, refiner

    def _warmed(self, batch: Batch, lead: int) -> Batch:
        """The batch from frame `lead` on, with the state that the clouds just before it leave."""
        before = slice(lead - self.settings.stack, lead)
        rest = {name: batch[name][lead:] for name in ("mask", "scene", "keypoints", "scored")}
        hidden = self.encoder.after(batch["points"][:, before], batch["mask"][before])
        return {**batch, **rest, "points": batch["points"][:, lead:], "hidden": hidden}

    def _encode(self, batch: Batch) -> Stacked:
        return self.encoder(batch["points"], batch["mask"], batch["scene"], batch["hidden"])

    def _refine(self, coarse: Any, *_: Any, **__: Any) -> Tensor:
        return self.refiner(coarse.frames()) if self.refiner else coarse.pose.flatten(0, 1)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        recipe = self.settings
        if not self.refiner or (not recipe.frozen and progress < recipe.refiner_from):
            return super().forward(self._warmed(batch, len(batch["mask"]) - recipe.first_window), progress)
        if recipe.frozen and not self.encoder.decode.weight.any():
            raise NocamError("With frozen=true, the first stage must come from somewhere. Give --from MODEL.")
        batch = self._warmed(batch, recipe.stack)
        with torch.no_grad():
            frames, scored = self._encode(batch).frames(), batch["scored"].flatten()
        truth = batch["keypoints"].flatten(0, 1)[scored]
        return self.refiner.losses(Frames(*(part[scored] for part in frames)), truth - truth[:, :1])

    def validate(self, batches: Any) -> dict[str, float]:
        return super().validate([self._warmed(batch, self.settings.stack) for batch in batches])

    def graph(self) -> Graph:
        """The radar models' graph, for clouds of any size."""
        graph = super().graph()
        points = torch.rand(*graph.inputs["mask"].shape, self.settings.columns)
        free = {name: graph.free_axes[name] | {1: "point"} for name in ("points", "mask")}
        return replace(graph, inputs=graph.inputs | {"points": points}, free_axes=graph.free_axes | free)
