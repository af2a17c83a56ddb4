"""The causal encoder: sensors in, one pose a tick out, with a carried state."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body import rotations as rot
from nocam.body.editing import standing_rotations
from nocam.body.skeleton import DEFAULT_HEIGHT, FOLLOWS, MOVING, Skeleton
from nocam.imu.sites import SITE_JOINTS, SITES
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.features import SensorFeatures
from nocam.learn.layers import Recurrent, Residual

if TYPE_CHECKING:
    from jaxtyping import Float

JOINTS = len(MOVING)
_OUTPUTS = {
    "axes": 6 * JOINTS, "correction": 3 * len(SITES), "spin": 3 * JOINTS, "velocity": 3,
    "clearance": 1, "contacts": 4, "spread": JOINTS,
}  # fmt: skip


@dataclass(frozen=True)
class Estimate:
    """Directions are in the frame of the sensors' heading."""

    axes: Float[Tensor, "time batch 3 3 moving"]
    spin: Float[Tensor, "time batch 3 moving"]
    """Each joint's angular velocity over the coming tick, in rad/s."""
    velocity: Float[Tensor, "time batch 3 1"]
    """The pelvis's velocity over the coming tick, in m/s."""
    clearance: Float[Tensor, "time batch"]
    contact_logits: Float[Tensor, "time batch 4"]
    spread: Float[Tensor, "time batch 1 moving"]
    """The expected size of each joint's error, in radians: the unit in which the diffusion head works."""
    features: Float[Tensor, "time batch width"]
    heading_from_world: Float[Tensor, "time batch 3 3"]
    state: Float[Tensor, "batch state"]


class Encoder(nn.Module):
    standing: Tensor
    to_joints: Tensor

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.width, self.state_size = width, width + SensorFeatures.state_size
        self.sense = SensorFeatures()
        self.before = nn.Sequential(nn.Linear(SensorFeatures.size, width), Residual(width))
        self.memory = Recurrent(width)
        self.after = nn.Sequential(*(Residual(width) for _ in range(blocks - 1)), nn.LayerNorm(width))
        self.output = nn.Linear(width, sum(_OUTPUTS.values()))
        nn.init.normal_(self.output.weight, std=0.002)
        nn.init.zeros_(self.output.bias)
        standing = rot.to_matrix(Skeleton.from_height().to_world(standing_rotations())[MOVING]).transpose(1, 2, 0)
        self.register_buffer("standing", torch.tensor(standing[:, :2].reshape(3, -1)), persistent=False)
        to_joints = np.eye(JOINTS, dtype=np.float32)[FOLLOWS[SITE_JOINTS]]
        self.register_buffer("to_joints", torch.tensor(to_joints), persistent=False)

    def forward(self, wxyz: Tensor, acceleration: Tensor, insoles: Tensor, height: Tensor, state: Tensor) -> Estimate:
        """The arguments are those of `SensorFeatures`."""
        hidden, sensor_state = state.split([self.width, SensorFeatures.state_size], -1)
        with torch.autocast(state.device.type, enabled=False):
            sensed = self.sense(wxyz, acceleration, insoles, height, sensor_state)
        features, hidden = self.memory(self.before(sensed.features), hidden)
        features = self.after(features)
        raw = dict(zip(_OUTPUTS, self.output(features).float().split(list(_OUTPUTS.values()), -1), strict=True))

        def vectors(name: str) -> Tensor:
            return raw[name].reshape(-1, int(state.shape[0]), 3, _OUTPUTS[name] // 3)

        with torch.autocast(state.device.type, enabled=False):
            # Soft inpainting: a measured segment is its sensor's orientation, turned a little in its own axes.
            x, y, z = sensed.axes.unbind(-2)
            about_x, about_y, about_z = (vectors("correction") * 0.25).split(1, -2)
            free_x, free_y = (vectors("axes") * 0.5 + self.standing).split(JOINTS, -1)
            free = 1 - sensed.measured @ self.to_joints
            axes = geo.from_two_axes(
                free * free_x + (x + about_z * y - about_y * z) @ self.to_joints,
                free * free_y + (y + about_x * z - about_z * x) @ self.to_joints,
            )
        size = height / DEFAULT_HEIGHT
        return Estimate(
            axes,
            vectors("spin"),
            vectors("velocity") * size[:, None, None],
            raw["clearance"][..., 0] * 0.1 * size,
            raw["contacts"] * 2,
            (raw["spread"].unsqueeze(-2) - 2).clamp(max=1).exp() + 0.005,
            features,
            sensed.heading_from_world,
            torch.cat([hidden, sensed.state], -1),
        )
