"""The transformer decoder that both recipes use."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from nocam.body.skeleton import DEFAULT_HEIGHT

if TYPE_CHECKING:
    from jaxtyping import Float

LEVEL_WAVES = 64


def waves(place: Float[Tensor, " item"], width: int, longest: float) -> Float[Tensor, "item width"]:
    """Sines and cosines whose angles grow by 1 to 1 / `longest` radians a unit."""
    angles = place[:, None] * longest ** (torch.arange(width // 2, device=place.device) / -(width // 2))
    return torch.cat([angles.sin(), angles.cos()], -1)


def embedding(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width))


class WindowTransformer(nn.Module):
    """A token a frame. Frames attend to each other, and to the person's height and any other conditions."""

    places: Tensor

    def __init__(
        self, inputs: int, outputs: int, frames: int, width: int, layers: int, heads: int, feedforward: int
    ) -> None:
        super().__init__()
        self.input, self.height = nn.Linear(inputs, width), embedding(1, width)
        self.register_buffer("places", waves(torch.arange(frames), width, frames), persistent=False)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, heads, feedforward, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))

    def forward(
        self,
        window: Float[Tensor, "batch frame input"],
        height: Float[Tensor, " batch"],
        *conditions: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch frame output"]:
        memory = torch.stack([self.height((height[:, None] / DEFAULT_HEIGHT - 1) * 10), *conditions], 1)
        tokens = self.input(window) + self.places
        # On a CPU, the fused attention kernel takes twice as long in bfloat16 as the plain one.
        with sdpa_kernel(SDPBackend.MATH) if tokens.is_cpu else nullcontext():
            for layer in self.layers:
                tokens = layer(tokens, memory)
        return self.output(tokens).float()
