"""mmDiff's first stage: joint tokens gather point features, a recurrent layer remembers, and a coarse pose results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.body import keypoints as kp
from nocam.body.editing import standing
from nocam.body.keypoint_shape import KEYPOINTS, MIRRORED
from nocam.body.skeleton import DEFAULT_HEIGHT, Skeleton
from nocam.learn.layers import Recurrent, Residual

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

SCENE_SIZE = 7
MASKED = -1e4
_JOINT_WIDTH = 32
_CHEST = 1.2
_CENTRED = [0, 3, 6]
"""The features that also come relative to the frame's mean, since a walker is anywhere around the anchor."""
_ROWS = 2048
"""Points come in multiples of this, since PyTorch prepares a kernel for each size that it meets."""
_POINT_FEATURES, _FRAME_FEATURES = 8, 12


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


def describe(
    points: Float[Tensor, "5 time batch point"], mask: Bool[Tensor, "time batch point"], scene: Tensor
) -> tuple[Float[Tensor, "time batch point 8"], Float[Tensor, "time batch 12"]]:
    """Features of each point and each frame. Range has one of its own, being far more exact than the angles."""
    x, y, z, doppler, intensity = torch.where(mask, points, 0).unbind(0)
    anchor_x, anchor_z, height, height_known, interval, stature, mirrored = scene.split(1, -1)
    reach = (anchor_x.square() + anchor_z.square() + (height - _CHEST).square()).sqrt()
    distance = (x * x + y * y + z * z).sqrt()
    has_doppler, has_intensity = mask & (doppler.abs() < 1e3), (intensity > 0) & (intensity < 1e30)
    doppler = torch.where(has_doppler, doppler, 0).clamp(-3, 3)
    level = torch.where(has_intensity, intensity, 1).log()
    count, dopplers, levels = (flag.float().sum(-1, keepdim=True) for flag in (mask, has_doppler, has_intensity))
    # Only the ratios within a frame count, so that no device's scale does.
    level = (level - level.sum(-1, keepdim=True) / levels.clamp(min=1)).clamp(-4, 4) * has_intensity
    depth = (distance - reach) * 6
    each = [
        (x - anchor_x) * 3, (y + (height - _CHEST)) * 2.5, (z - anchor_z) * 3, depth,
        (depth * 3).sin(), (depth * 3).cos(), doppler * 2, level,
    ]  # fmt: skip
    told = (stature > 0).float()
    frame = [
        anchor_x, anchor_z + 2, height - 1, 1 - height_known, (interval.clamp(0.02, 0.5) * 10).log() * (interval > 0),
        (interval <= 0).float(), told, told * (stature - DEFAULT_HEIGHT) * 8, mirrored,
        (count + 1).log() - 3, 1 - dopplers / count.clamp(min=1), 1 - levels / count.clamp(min=1),
    ]  # fmt: skip
    return torch.stack(each, -1), torch.cat(frame, -1)


def turn(pose: Float[Tensor, "*batch 17 3"], facing: Float[Tensor, "*batch 1 2"]) -> Float[Tensor, "*batch 17 3"]:
    """About the vertical. A `facing` that is shorter than 1, as a doubtful one is, also narrows the pose."""
    (x, y, z), (cos, sin) = pose.split(1, -1), facing.split(1, -1)
    return torch.cat([cos * x + sin * z, y, cos * z - sin * x], -1)


class Encoder(FirstStage):
    standing: Tensor

    def __init__(self, point_width: int, width: int) -> None:
        super().__init__(point_width, _JOINT_WIDTH, 2 * width + 2)
        self.each_point = nn.Sequential(
            nn.Linear(_POINT_FEATURES, 2 * point_width), nn.SiLU(),
            nn.Linear(2 * point_width, point_width), nn.SiLU(),
        )  # fmt: skip
        self.tokens = nn.Linear(_POINT_FEATURES + point_width, KEYPOINTS)
        self.gather = nn.Linear(KEYPOINTS * point_width, width)
        self.frame = nn.Linear(_FRAME_FEATURES, width)
        self.travel = nn.Linear(2 + len(_CENTRED), width, bias=False)
        self.centred = nn.Linear(len(_CENTRED), 2 * point_width, bias=False)
        self.before = Residual(width)
        self.memory = Recurrent(width)
        self.after = nn.Sequential(Residual(width), nn.LayerNorm(width))
        self.to_joints = nn.Linear(width, KEYPOINTS * _JOINT_WIDTH)
        self.decode = nn.Linear(_JOINT_WIDTH, 4)
        nn.init.normal_(self.decode.weight, std=0.03)
        self.facing = nn.Linear(width, 2)
        self.aside = nn.Linear(_JOINT_WIDTH, 3, bias=False)
        for layer in self.travel, self.centred, self.facing, self.aside:
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        nn.init.zeros_(self.decode.bias)
        upright = kp.keypoints(standing(Skeleton.from_height(), 0.1, 10).positions[0])
        upright[1:] -= upright[0]
        self.register_buffer("standing", torch.tensor(upright), persistent=False)

    def forward(self, points: Tensor, mask: Tensor, scene: Tensor, hidden: Tensor) -> Coarse:
        """Outside training, the pose is the mean of two views: as is, and in a mirror.

        The state is each view's memory, and the last anchor: its travel is all that shows of someone's way across.
        """
        *memories, last = hidden.split([self.state_size // 2 - 1] * 2 + [2], -1)
        anchors, interval = torch.cat([last.unsqueeze(0), scene[..., :2]]), scene[..., 4:5]
        travel = ((anchors[1:] - anchors[:-1]) / interval.clamp(min=0.02) * (interval > 0)).clamp(-3, 3) * 3
        if self.training:
            return self._view(points, mask, scene, travel, memories[0])
        batch = int(hidden.shape[0])
        reflected = torch.cat([-points[:1], points[1:]])
        mirrored = torch.cat([-scene[..., :1], scene[..., 1:-1], 1 - scene[..., -1:]], -1)
        both = self._view(
            torch.cat([points, reflected], 2), torch.cat([mask, mask], 1), torch.cat([scene, mirrored], 1),
            torch.cat([travel, travel * points.new_tensor([-1, 1])], 1), torch.cat(memories),
        )  # fmt: skip
        pose = (both.pose[:, :batch] + both.pose[:, batch:, MIRRORED] * points.new_tensor([-1, 1, 1])) / 2
        return Coarse(
            both.pelvis[:, :batch], pose, both.spread[:, :batch], both.joints[:, :batch],
            both.point_features[:, :batch], torch.cat([*both.hidden.split(batch), anchors[-1]], -1),
        )  # fmt: skip

    def _each(self, described: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's features, and its weight for each joint."""
        first, weight = self.each_point[0], self.centred.weight
        assert isinstance(first, nn.Linear)
        features = self.each_point[1:](
            nn.functional.linear(described, torch.cat([first.weight, weight], 1), first.bias)
        )
        described = described[..., :_POINT_FEATURES]
        return features, self.tokens(torch.cat([described.to(features.dtype), features], -1)).clamp(max=20).exp()

    def _packed(self, described: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The same without the work on padding, which is half of a batch. Padding gets zeros."""
        rows = mask.flatten().nonzero()[:, 0]
        filled = torch.cat([rows, rows.new_zeros(-len(rows) % _ROWS)])
        return tuple(
            part.new_zeros(mask.numel(), part.shape[1]).index_copy_(0, rows, part[: len(rows)]).unflatten(0, mask.shape)
            for part in self._each(described.flatten(0, -2)[filled])
        )

    def _view(self, points: Tensor, mask: Tensor, scene: Tensor, travel: Tensor, hidden: Tensor) -> Coarse:
        each, frame = describe(points, mask, scene)
        some, counted = each[..., _CENTRED], mask.unsqueeze(-1).float()
        mean = (some * counted).sum(-2, keepdim=True) / counted.sum(-2, keepdim=True).clamp(min=1)
        each, travel = torch.cat([each, some - mean], -1), torch.cat([travel, 2 * mean.squeeze(-2)], -1)
        features, weights = self._packed(each, mask) if self.training else self._each(each)
        weights = weights if self.training else weights * mask.unsqueeze(-1)
        # The 1 in the divisor is a point that is always there and holds nothing: a token may find no point at all.
        gathered = weights.transpose(-1, -2) @ features / (1 + weights.sum(-2).unsqueeze(-1))
        summary = self.gather(gathered.flatten(-2)) + self.frame(frame) + self.travel(travel)
        summary, hidden = self.memory(self.before(summary.float()), hidden)
        summary = self.after(summary)
        joints = self.to_joints(summary).reshape(-1, int(hidden.shape[0]), KEYPOINTS, _JOINT_WIDTH)
        place, spread = self.decode(joints).float().split([3, 1], -1)
        pelvis, others = (place * 0.3 + self.standing).split([1, KEYPOINTS - 1], -2)
        origin = torch.stack([scene[..., 0], -scene[..., 2], scene[..., 1]], -1).unsqueeze(-2)
        pose = torch.cat([torch.zeros_like(pelvis), others], -2)
        facing = self.facing(summary).float().unsqueeze(-2) * 0.5 + points.new_tensor([1, 0])
        # What shows whichever way the person faces, such as a hand held out, needn't wait for the heading.
        aside = 0.3 * self.aside(joints).float()
        turned = turn(pose, facing) + torch.cat([torch.zeros_like(pelvis), aside[..., 1:, :]], -2)
        spread = (spread - 3).clamp(max=0).exp() + 0.003
        return Coarse(pelvis + origin, turned, spread, joints, features, hidden, facing=facing, unturned=pose)
