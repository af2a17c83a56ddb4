"""mmDiff's first stage: images of the cloud go through recurrent layers, and a coarse pose results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.body import keypoints as kp
from nocam.body.editing import standing
from nocam.body.keypoint_shape import KEYPOINTS, MIRRORED
from nocam.body.skeleton import Skeleton
from nocam.learn.layers import Residual
from nocam.learn.radar.features import CHANNELS, FRAME_FEATURES, PIXELS, TRAIL, describe

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

SCENE_SIZE = 7
MASKED = -1e4
_JOINT_WIDTH = 8


@dataclass(frozen=True)
class Coarse:
    """What the second stage is given. Places are relative to the radar."""

    pelvis: Float[Tensor, "time batch 1 3"]
    pose: Float[Tensor, "time batch 17 3"]
    """Relative to the pelvis."""
    spread: Float[Tensor, "time batch 17 1"]
    """Each joint's expected error in metres."""
    joints: Float[Tensor, "time batch 17 joint_width"]
    """The global context."""
    point_features: Float[Tensor, "time batch point point_width"]
    hidden: Float[Tensor, "batch state_size"]
    facing: Float[Tensor, "time batch 1 2"] | None = field(default=None, kw_only=True)
    unturned: Float[Tensor, "time batch 17 3"] | None = field(default=None, kw_only=True)
    """In training, if the pose is made so: the cosine and sine of the heading, and the pose that they turn."""


class FirstStage(nn.Module, ABC):
    """A causal encoder. All that it carries from one call to the next is `hidden`, which is zero at a cold start."""

    def __init__(self, point_width: int, joint_width: int, state_size: int) -> None:
        super().__init__()
        self.point_width, self.joint_width, self.state_size = point_width, joint_width, state_size

    @abstractmethod
    def forward(
        self,
        points: Float[Tensor, "5 time batch point"],
        mask: Bool[Tensor, "time batch point"],
        scene: Float[Tensor, "time batch 7"],
        hidden: Float[Tensor, "batch state_size"],
    ) -> Coarse: ...


def turn(pose: Float[Tensor, "*batch 17 3"], facing: Float[Tensor, "*batch 1 2"]) -> Float[Tensor, "*batch 17 3"]:
    """About the vertical. A `facing` that is shorter than 1, as a doubtful one is, also narrows the pose."""
    (x, y, z), (cos, sin) = pose.split(1, -1), facing.split(1, -1)
    return torch.cat([cos * x + sin * z, y, cos * z - sin * x], -1)


class _Memory(nn.Module):
    """An LSTM added to its own input. Unlike a GRU, it has a fused kernel for training on a CPU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.lstm = nn.LayerNorm(width), nn.LSTM(width, width)

    def forward(self, features: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = output[None].to(features.dtype), cell[None].to(features.dtype)
        remembered, (output, cell) = self.lstm(self.norm(features), state)
        return features + remembered, output[0].float(), cell[0].float()


class Encoder(FirstStage):
    standing: Tensor

    def __init__(self, width: int, layers: int) -> None:
        self._parts = [TRAIL] + [width] * 2 * layers
        super().__init__(CHANNELS, _JOINT_WIDTH, 2 * sum(self._parts))
        self.images, self.frame = nn.Linear(PIXELS, width), nn.Linear(FRAME_FEATURES, width)
        self.before = Residual(width, 1)
        self.memories = nn.ModuleList(_Memory(width) for _ in range(layers))
        self.after = nn.Sequential(Residual(width, 1), nn.LayerNorm(width))
        self.to_joints, self.facing = nn.Linear(width, KEYPOINTS * _JOINT_WIDTH), nn.Linear(width, 2)
        for layer in self.to_joints, self.facing:
            nn.init.normal_(layer.weight, std=0.003)
            nn.init.zeros_(layer.bias)
        upright = kp.keypoints(standing(Skeleton.from_height(), 0.1, 10).positions[0])
        upright[1:] -= upright[0]
        self.register_buffer("standing", torch.tensor(upright), persistent=False)

    def forward(self, points: Tensor, mask: Tensor, scene: Tensor, hidden: Tensor) -> Coarse:
        """Outside training, the result is the mean of two views, as is and in a mirror. Each has half of the state."""
        states = hidden.split(self.state_size // 2, -1)
        if self.training:
            return self._view(points, mask, scene, states[0])
        batch = int(hidden.shape[0])
        reflected = torch.cat([-points[:1], points[1:]])
        mirrored = torch.cat([-scene[..., :1], scene[..., 1:-1], 1 - scene[..., -1:]], -1)
        both = self._view(
            torch.cat([points, reflected], 2), torch.cat([mask, mask], 1), torch.cat([scene, mirrored], 1),
            torch.cat(states),
        )  # fmt: skip
        (pelvis, other_pelvis), (pose, other_pose), (spread, other_spread) = (
            part.split(batch, 1) for part in (both.pelvis, both.pose, both.spread)
        )
        return Coarse(
            pelvis + (other_pelvis - pelvis) * points.new_tensor([0, 0.5, 0.5]),  # labels may lie aside, unmirrored
            (pose + other_pose[:, :, MIRRORED] * points.new_tensor([-1, 1, 1])) * 0.5,
            (spread + other_spread[:, :, MIRRORED]) * 0.5,
            both.joints[:, :batch], both.point_features[:, :batch], torch.cat(both.hidden.split(batch), -1),
        )  # fmt: skip

    def _view(self, points: Tensor, mask: Tensor, scene: Tensor, hidden: Tensor) -> Coarse:
        trail, *states = hidden.split(self._parts, -1)
        seen = describe(points, mask, scene, trail)
        summary = self.before(self.images(seen.images) + self.frame(seen.frame))
        for layer, memory in enumerate(self.memories):
            own = slice(2 * layer, 2 * layer + 2)
            summary, *states[own] = memory(summary, *states[own])
        summary = self.after(summary)
        joints = self.to_joints(summary).float().reshape(-1, int(hidden.shape[0]), KEYPOINTS, _JOINT_WIDTH)
        place, aside, spread, _ = joints.split([3, 3, 1, _JOINT_WIDTH - 7], -1)
        pelvis, others = (place * 0.3 + self.standing).split([1, KEYPOINTS - 1], -2)
        facing = self.facing(summary).float().unsqueeze(-2) * 0.5 + points.new_tensor([1, 0])
        # What shows whichever way the person faces, such as a hand held out, needn't wait for the heading.
        limbs = turn(others, facing) + 0.3 * aside[:, :, 1:]
        pelvis, limbs = turn(torch.cat([pelvis + seen.middle, limbs], -2), seen.sight).split([1, KEYPOINTS - 1], -2)
        origin, zero = torch.stack([scene[..., :1], -scene[..., 2:3], scene[..., 1:2]], -1), pelvis * 0
        (cos, sin), (sight_cos, sight_sin) = facing.split(1, -1), seen.sight.split(1, -1)
        return Coarse(
            pelvis + origin, torch.cat([zero, limbs], -2), (spread - 3).clamp(max=0).exp() + 0.003, joints, seen.points,
            torch.cat([seen.trail, *states], -1), unturned=torch.cat([zero, others], -2),
            facing=torch.cat([cos * sight_cos - sin * sight_sin, cos * sight_sin + sin * sight_cos], -1),
        )  # fmt: skip
