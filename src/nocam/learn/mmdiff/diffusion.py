"""The published second stage: a network that predicts the noise on a pose, and DDIM from the coarse pose down."""

from __future__ import annotations

from math import sqrt
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body.keypoint_shape import KEYPOINTS
from nocam.body.keypoints import KEYPOINT_PARENTS
from nocam.learn.diffusion import add_noise, ddim, paired_noise
from nocam.learn.mmdiff.denoiser import PublishedDenoiser, Surroundings

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.mmdiff.first_stage import Frames
    from nocam.learn.mmdiff.recipe import MmDiffRecipe

    Context = tuple[Tensor, Tensor | None]


class PoseDiffusion(nn.Module):
    levels: Tensor
    """At each noise level, the share of the variance that is still signal."""
    scatter: Tensor
    """Where each hypothesis starts, from the coarse pose."""

    def __init__(self, denoiser: PublishedDenoiser, recipe: MmDiffRecipe) -> None:
        super().__init__()
        self.denoiser, self.recipe = denoiser, recipe
        levels = np.cumprod(1 - np.linspace(recipe.first_beta, recipe.last_beta, recipe.noise_levels))
        self.kept = levels[np.linspace(recipe.start_level, 0, recipe.denoising_steps).round().astype(int)].tolist()
        pairs = paired_noise(recipe.hypotheses // 2 * 2, KEYPOINTS, 3) * sqrt(1 - self.kept[0])
        scatter = torch.cat([torch.zeros(recipe.hypotheses % 2, KEYPOINTS, 3), pairs])
        self.register_buffer("levels", torch.tensor(levels, dtype=torch.float32), persistent=False)
        self.register_buffer("scatter", scatter, persistent=False)

    def context(self, frames: Frames) -> Context:
        """The conditions that no step changes."""
        return self.denoiser.context(frames.joints, frames.history)

    def noise(
        self, poses: Float[Tensor, "frame hypothesis 17 3"], kept: Tensor, frames: Frames, context: Context
    ) -> Tensor:
        anchors = None if self.recipe.moving_anchors else frames.pose.repeat(1, int(poses.shape[1]), 1)
        return self.denoiser(poses, poses, kept, context[0], Surroundings(frames.points, frames.present, anchors))

    def losses(self, frames: Frames, truth: Float[Tensor, "frame 17 3"]) -> dict[str, Tensor]:
        """Each is a sum over one pose, as in the released code, so that `limb_weight` is the paper's λ."""
        context, clean = self.context(frames), truth.unsqueeze(1)
        kept = self.levels[torch.randint(len(self.levels), (len(truth), 1, 1, 1), device=truth.device)]
        noise = torch.randn_like(clean)
        miss = self.noise(add_noise(clean, noise, kept), kept, frames, context) - noise
        losses = {"diffusion": miss.square().sum() / len(truth)}
        if (lengths := context[1]) is not None:
            true_lengths = (truth[:, 1:] - truth[:, KEYPOINT_PARENTS[1:]]).norm(dim=-1)
            losses["limbs"] = self.recipe.limb_weight * (lengths - true_lengths).abs().sum() / len(truth)
        return losses

    def forward(self, frames: Frames) -> Float[Tensor, "frame 17 3"]:
        """The mean of the hypotheses."""
        context = self.context(frames)

        def predict_clean(poses: Tensor, step: int) -> Tensor:
            kept = self.kept[step]
            noise = self.noise(poses, poses.new_tensor([[[[kept]]]]), frames, context)
            return (poses - sqrt(1 - kept) * noise) / sqrt(kept)

        pose = ddim(frames.pose.unsqueeze(1) + self.scatter, self.kept, predict_clean).mean(1)
        return pose - pose[:, :1]
