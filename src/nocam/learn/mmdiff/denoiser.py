"""The `radar` recipe's graph network, with the paper's far larger conditions in place of its light ones."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from nocam.body.keypoint_shape import KEYPOINTS
from nocam.learn.mmdiff.attention import Attention, perceptron
from nocam.learn.mmdiff.grouping import FAR, nearest, pick
from nocam.learn.radar.denoiser import Block, Chebyshev, Denoiser

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

NEAR = 0.2
LOCAL_HEADS = 8
_OCTAVES = 7


@dataclass(frozen=True)
class Sizes:
    width: int
    blocks: int
    heads: int
    dropout: float
    local_layers: int
    neighbours: int
    limb_width: int


@dataclass(frozen=True)
class Surroundings:
    points: Float[Tensor, "frame point column"]
    """Relative to the pelvis."""
    present: Bool[Tensor, "frame point"]
    anchors: Float[Tensor, "frame anchor 3"] | None
    """None to follow the pose that is being denoised."""


class LocalTransformer(nn.Module):
    """Attention among the points nearest each joint; their mean, scaled by the share of them that lie near."""

    def __init__(self, columns: int, width: int, layers: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours, self.width = neighbours, width
        self.embed = perceptron(columns, width // 2, width)
        self.layers = nn.ModuleList(Attention(width, LOCAL_HEADS, width // LOCAL_HEADS) for _ in range(layers))

    def forward(self, pose: Float[Tensor, "frame anchor 3"], around: Surroundings) -> Tensor:
        anchors = pose if around.anchors is None else around.anchors
        squares, index = nearest(anchors, around.points[..., :3], around.present, self.neighbours)
        tokens, real = self.embed(pick(around.points, index)).flatten(0, 1), (squares < FAR).flatten(0, 1)
        for layer in self.layers:
            tokens = layer(tokens, real)
        weights = real.float().unsqueeze(-1)
        mean = (tokens * weights).sum(1) / weights.sum(1).clamp(min=1)
        return mean.reshape(-1, int(pose.shape[1]), self.width) * (squares < NEAR**2).float().mean(-1, keepdim=True)


class WholePoseConvolution(nn.Module):
    """The temporal context. Its two convolutions over time mix all joints, and hold most of the stage's weights."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.width, whole = width, KEYPOINTS * width
        self.graph, self.dropout = Chebyshev(3, width), nn.Dropout(dropout)
        self.first, self.second = nn.Linear(3 * whole, whole), nn.Linear(3 * whole, whole)

    def forward(self, history: Float[Tensor, "frame age 17 3"]) -> Float[Tensor, "frame 17 width"]:
        def neighbours(series: Tensor) -> Tensor:
            padded = pad(series, (0, 0, 1, 1))
            return torch.cat([padded[:, :-2], series, padded[:, 2:]], -1)

        series = self.graph(history.flatten(0, 1)).reshape(-1, int(history.shape[1]), KEYPOINTS * self.width)
        series = self.second(neighbours(silu(self.dropout(self.first(neighbours(series))))))
        return series.amax(1).reshape(-1, KEYPOINTS, self.width)


class _Level(nn.Module):
    """The paper's noise levels lie close together, so they are told apart by waves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = perceptron(4 * _OCTAVES, 4 * width, 4 * width, width)

    def forward(self, level: Float[Tensor, "*batch 2"]) -> Tensor:
        angles = torch.cat([level * 2**octave for octave in range(_OCTAVES)], -1)
        return self.embed(torch.cat([angles.sin(), angles.cos()], -1))


class _DroppingBlock(Block):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads)
        self.dropout = nn.Dropout(dropout)

    def forward(self, joints: Tensor) -> Tensor:
        changed = super().forward(joints)
        return joints + self.dropout(changed - joints) if self.training else changed


class PublishedDenoiser(Denoiser):
    level: Any
    local: Any
    temporal: Any
    lengths: Any
    limbs: Any

    def __init__(self, conditions: Collection[str], joint_width: int, columns: int, sizes: Sizes) -> None:
        width, joints = sizes.width, KEYPOINTS * joint_width
        super().__init__({"global"} & set(conditions), joint_width, columns, width, 0, sizes.heads, sizes.neighbours)
        self.level = _Level(width)
        self.blocks.extend(_DroppingBlock(width, sizes.heads, sizes.dropout) for _ in range(sizes.blocks))
        if "local" in conditions:
            self.local = LocalTransformer(columns, width, sizes.local_layers, sizes.neighbours)
        if "temporal" in conditions:
            self.temporal = WholePoseConvolution(width, sizes.dropout)
        if "limbs" in conditions:
            self.lengths = nn.Sequential(nn.LayerNorm(joints), perceptron(joints, sizes.limb_width, KEYPOINTS - 1))
            self.limbs = perceptron(KEYPOINTS - 1, 4 * width, 4 * width, width)

    def context(self, joints: Tensor, history: Tensor) -> tuple[Tensor, Tensor | None]:
        """Both losses reach the limb lengths here, which is why the weight between them matters."""
        context, lengths = self.identity + (self.overall(joints) if self.overall else 0 * joints[..., :1]), None
        if self.temporal:
            context = context + self.temporal(history)
        if self.lengths:
            change = self.lengths(joints.flatten(1)).float()
            context, lengths = context + self.limbs(change).unsqueeze(1), 0.25 + 0.1 * change
        return context, lengths
