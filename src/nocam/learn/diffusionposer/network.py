"""The motion prior, and the conditional transformer that the paper sets against it."""

from __future__ import annotations

from collections.abc import Sequence
from math import cos, pi
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from nocam.body.skeleton import DEFAULT_HEIGHT
from nocam.imu.window import Layout
from nocam.learn.diffusion import add_noise
from nocam.learn.diffusionposer.losses import WindowLosses
from nocam.learn.diffusionposer.transformer import LEVEL_WAVES, WindowTransformer, embedding, waves
from nocam.learn.recipe import Batch, Graph, Network

if TYPE_CHECKING:
    from jaxtyping import Float

_COSINE_OFFSET = 0.008


class _WindowNetwork(Network):
    def __init__(self, layout: Layout, transformer: WindowTransformer) -> None:
        super().__init__()
        self.transformer, self.losses = transformer, WindowLosses(layout)
        self.shape = len(transformer.places), layout.size

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        losses = [self(batch, 1.0) for batch in batches]
        means = {name: sum(loss[name].item() for loss in losses) / len(losses) for name in losses[0]}
        return {"loss": sum(means.values()), **means}


class Prior(_WindowNetwork):
    """Predicts the clean window from a noisy one. It knows nothing of sensor sets."""

    def __init__(self, layout: Layout, transformer: WindowTransformer, noise_levels: int) -> None:
        super().__init__(layout, transformer)
        self.noise_levels = noise_levels
        self.level = embedding(LEVEL_WAVES, transformer.input.out_features)

    def kept(self, level: Float[Tensor, " batch"]) -> Float[Tensor, "batch 1 1"]:
        """The cosine schedule: all signal at level 0, none at the highest."""
        start = pi / 2 * _COSINE_OFFSET / (1 + _COSINE_OFFSET)
        angle = start + (pi / 2 - start) * level[:, None, None] / self.noise_levels
        return (angle.cos() / cos(start)).square().clamp(max=1)

    def _denoise(self, window: Tensor, noise: Tensor, level: Tensor, height: Tensor) -> tuple[Tensor, Tensor]:
        noisy = add_noise(window, noise, self.kept(level))
        return self.transformer(noisy, height, self.level(waves(level, LEVEL_WAVES, self.noise_levels))), noisy

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return self.losses(self._denoise(batch["clean"], batch["noise"], batch["level"], batch["height"])[0], batch)

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """One step: add the noise to the window at the level, and split the sum into a clean window and noise."""
        window, noise, level, height = inputs
        clean, noisy = self._denoise(window[None], noise[None], level, height)
        kept = self.kept(level)
        return clean[0], ((noisy - kept.sqrt() * clean) / (1 - kept).clamp(min=1e-6).sqrt())[0]

    def graph(self) -> Graph:
        inputs = {"window": torch.zeros(self.shape), "noise": torch.ones(self.shape), "level": torch.ones(1)}
        return Graph({**inputs, "height": torch.tensor([DEFAULT_HEIGHT])}, ("clean", "found_noise"), {})


class ConditionalTransformer(_WindowNetwork):
    """Regresses the newest frame from the history, the measurements and the mask of what is measured."""

    def _predict(self, window: Tensor, measured: Float[Tensor, "batch feature"], height: Tensor) -> Tensor:
        return self.transformer(torch.cat([window, measured[:, None].expand_as(window)], -1), height)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        predicted = self._predict(batch["given"], batch["measured"], batch["height"])
        return {**self.losses(predicted, batch), "newest": mse_loss(predicted[:, -1], batch["clean"][:, -1])}

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        window, measured, height = inputs
        return (self._predict(window[None], measured[None], height)[0],)

    def graph(self) -> Graph:
        inputs = {"window": torch.zeros(self.shape), "measured": torch.ones(self.shape[1])}
        return Graph({**inputs, "height": torch.tensor([DEFAULT_HEIGHT])}, ("clean",), {})
