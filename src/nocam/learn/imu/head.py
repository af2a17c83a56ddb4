"""The diffusion head: the poses that the encoder's single estimate leaves open."""

from __future__ import annotations

from math import cos, pi, sqrt
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, silu

from nocam.learn.diffusion import add_noise, ddim, paired_noise

if TYPE_CHECKING:
    from jaxtyping import Float

_LAYERS = 3


class DiffusionHead(nn.Module):
    """Denoises one frame's errors, which the encoder has scaled to about unit size, given that frame's features."""

    noise: Tensor

    def __init__(self, size: int, feature_width: int, width: int, steps: int, hypotheses: int) -> None:
        super().__init__()
        self.kept = [cos(pi / 2 * (1 - step / steps)) ** 2 for step in range(steps)]
        self.condition = nn.Linear(feature_width, width * _LAYERS)
        self.level = nn.Linear(2, width)
        self.layers = nn.ModuleList(nn.Linear(width if layer else size, width, bias=False) for layer in range(_LAYERS))
        self.output = nn.Linear(width, size)
        self.register_buffer("noise", paired_noise(hypotheses, 1, size))

    def _velocity(self, noisy: Tensor, kept: Tensor, conditions: tuple[Tensor, ...]) -> Tensor:
        """The direction in which the sample moves as noise is added; zero is right for a unit Gaussian."""
        level = self.level(torch.cat([kept.sqrt(), (1 - kept).sqrt()], -1) * 4 - 2)
        hidden = silu(self.layers[0](noisy) + (conditions[0] + level))
        for layer in range(1, _LAYERS):
            hidden = hidden + silu(self.layers[layer](hidden) + conditions[layer])
        return self.output(hidden).float()

    def loss(self, clean: Float[Tensor, "frame size"], features: Float[Tensor, "frame width"]) -> Tensor:
        kept = (torch.rand(len(clean), 1, device=clean.device) * 1.1).clamp(max=1).mul(pi / 2).cos().square()
        noise = torch.randn_like(clean)
        predicted = self._velocity(add_noise(clean, noise, kept), kept, self.condition(features).chunk(_LAYERS, -1))
        return mse_loss(predicted, add_noise(noise, -clean, kept))

    def sample(self, features: Float[Tensor, "frame width"]) -> Float[Tensor, "hypothesis frame size"]:
        conditions = self.condition(features).split(self.level.out_features, -1)

        def predict_clean(noisy: Tensor, step: int) -> Tensor:
            kept = self.kept[step]
            return sqrt(kept) * noisy - sqrt(1 - kept) * self._velocity(noisy, noisy.new_tensor([kept]), conditions)

        return ddim(self.noise, self.kept, predict_clean)
