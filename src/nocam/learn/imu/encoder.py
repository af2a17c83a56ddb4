"""The two passes over the ticks: forward, which is causal, and for files backward."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.learn.imu.decoder import OUTPUT_SIZE
from nocam.learn.imu.features import Sensed, SensorFeatures
from nocam.learn.layers import Gated, Recurrent

if TYPE_CHECKING:
    from jaxtyping import Float


@dataclass(frozen=True)
class Encoded:
    sensed: Sensed
    features: Float[Tensor, "time batch width"]
    outputs: Float[Tensor, "time batch output"]
    """For the `Decoder`."""
    state: Float[Tensor, "batch state"]


def _output(width: int) -> nn.Linear:
    layer = nn.Linear(width, OUTPUT_SIZE)
    nn.init.normal_(layer.weight, std=0.002)
    nn.init.zeros_(layer.bias)
    return layer


class Encoder(nn.Module):
    """Reads each tick once, with a carried state."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.width, self.state_size = width, width + SensorFeatures.state_size
        self.sense = SensorFeatures()
        self.before = nn.Sequential(nn.Linear(SensorFeatures.size, width), *(Gated(width) for _ in range(blocks // 2)))
        self.memory = Recurrent(width)
        self.after = nn.Sequential(*(Gated(width) for _ in range(blocks - blocks // 2)), nn.LayerNorm(width))
        self.output = _output(width)

    def forward(self, wxyz: Tensor, acceleration: Tensor, insoles: Tensor, height: Tensor, state: Tensor) -> Encoded:
        """The arguments are those of `SensorFeatures`."""
        hidden, sensor_state = state.split([self.width, SensorFeatures.state_size], -1)
        with torch.autocast(state.device.type, enabled=False):
            sensed = self.sense(wxyz, acceleration, insoles, height, sensor_state)
        features, hidden = self.memory(self.before(sensed.features), hidden)
        features = self.after(features)
        return Encoded(sensed, features, self.output(features), torch.cat([hidden, sensed.state], -1))


class Hindsight(nn.Module):
    """Reads the encoder's features from the last tick to the first, and corrects its outputs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.before = Gated(width)
        self.memory = Recurrent(width)
        self.after = nn.Sequential(Gated(width), nn.LayerNorm(width), _output(width))

    def forward(self, features: Float[Tensor, "time batch width"], state: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the outputs, and the state for the ticks before these."""
        features, state = self.memory(self.before(features.flip(0)), state)
        return self.after(features.flip(0)), state
