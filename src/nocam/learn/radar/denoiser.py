"""mmDiff's second stage: a graph network that denoises a pose, given up to four conditions."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from nocam.body.keypoint_shape import KEYPOINTS, TO_LIMBS
from nocam.learn.radar.encoder import MASKED
from nocam.learn.radar.features import merged

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

CONDITIONS = ("global", "local", "temporal", "limbs")
HISTORY = 6
"""Earlier coarse poses in the temporal context."""
_NEAR = 0.2


def _chebyshev_basis() -> Float[np.ndarray, "joint*3 joint"]:
    """The first three Chebyshev polynomials of the skeleton's scaled Laplacian, interleaved by joint."""
    laplacian = TO_LIMBS.T @ TO_LIMBS
    degree = np.sqrt(laplacian.diagonal())
    identity = np.eye(KEYPOINTS, dtype=np.float32)
    scaled = laplacian / degree / degree[:, None] - identity  # a tree's largest eigenvalue is 2
    return np.stack([identity, scaled, 2 * scaled @ scaled - identity], 1).reshape(-1, KEYPOINTS)


class Chebyshev(nn.Module):
    """A graph convolution of order 2 over (frame, 17, width)."""

    basis: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * inputs, outputs)
        self.register_buffer("basis", torch.tensor(_chebyshev_basis()), persistent=False)

    def forward(self, joints: Tensor) -> Tensor:
        return self.linear((self.basis @ joints).reshape(-1, KEYPOINTS, self.linear.in_features))


class Block(nn.Module):
    """A graph convolution, then attention among the joints."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.norm = nn.LayerNorm(width)
        self.graph = Chebyshev(width, width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, joints: Tensor) -> Tensor:
        mixed = silu(self.graph(self.norm(joints)))
        size = self.width // self.heads
        query, key, value = (
            self.project(mixed).reshape(-1, KEYPOINTS, 3 * self.heads, size).transpose(1, 2).split(self.heads, 1)
        )
        attended = (query @ key.transpose(2, 3) * size**-0.5).softmax(-1) @ value
        return joints + mixed + self.output(attended.transpose(1, 2).reshape(-1, KEYPOINTS, self.width))


@dataclass(frozen=True)
class Cloud:
    """A frame's points as the local context needs them, whatever the step."""

    places: Float[Tensor, "frame 3 point"]
    """Relative to the pelvis."""
    squares: Float[Tensor, "frame 1 point"]
    """Their squared lengths; vast for padding."""
    logits: Float[Tensor, "frame 1 point"]
    values: Float[Tensor, "frame point width+3"]


class LocalContext(nn.Module):
    """Attention, shared by all joints, over the points nearest each joint of the current noisy pose."""

    def __init__(self, point_width: int, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.project = nn.Linear(point_width, 1 + width)
        self.output = nn.Linear(width + 3, width)

    def prepare(
        self, places: Float[Tensor, "frame point 3"], features: Tensor, mask: Bool[Tensor, "frame point"]
    ) -> Cloud:
        logits, values = self.project(features).float().split([1, self.output.out_features], -1)
        places = torch.where(mask.unsqueeze(-1), places, 0)
        squares = torch.where(mask, places.square().sum(-1), -MASKED).unsqueeze(1)
        return Cloud(places.transpose(1, 2), squares, logits.transpose(1, 2), torch.cat([values, places], -1))

    def forward(self, anchors: Float[Tensor, "frame anchor 3"], cloud: Cloud) -> Float[Tensor, "frame anchor width"]:
        with torch.autocast(anchors.device.type, enabled=False):
            squares = anchors.square().sum(-1, keepdim=True) + cloud.squares - (2 * anchors) @ cloud.places
        nearest = squares.topk(self.neighbours, largest=False, sorted=False).values
        share = (nearest < _NEAR**2).float().mean(-1, keepdim=True)
        logits = torch.where(squares <= nearest.amax(-1, keepdim=True), cloud.logits - squares / _NEAR**2, MASKED)
        values, middle = (logits.softmax(-1) @ cloud.values).split([self.output.out_features, 3], -1)
        return self.output(torch.cat([values, (middle - anchors) / _NEAR], -1)) * share


class TemporalContext(nn.Module):
    """Recent coarse poses through a graph convolution, two convolutions over time, and a maximum."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = width // 2
        self.graph = Chebyshev(3, self.inner)
        self.first, self.second = nn.Linear(3 * self.inner, self.inner), nn.Linear(3 * self.inner, width)

    def forward(self, history: Float[Tensor, "age frame 17 3"]) -> Float[Tensor, "frame 17 width"]:
        def triples(series: Tensor) -> Tensor:
            return torch.cat([series[:-2], series[1:-1], series[2:]], -1)

        series = self.graph(merged(history)).reshape(HISTORY, -1, KEYPOINTS, self.inner)
        return self.second(triples(silu(self.first(triples(series))))).amax(0)


class Denoiser(nn.Module):
    def __init__(
        self, conditions: Collection[str], joint_width: int, point_width: int, width: int, blocks: int, heads: int,
        neighbours: int,
    ) -> None:  # fmt: skip
        super().__init__()
        self.width = width
        self.identity = nn.Parameter(torch.randn(KEYPOINTS, width) * 0.1)
        self.level = nn.Linear(2, width)
        self.embed = Chebyshev(6, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(blocks))
        self.output = Chebyshev(width, 3)
        nn.init.zeros_(self.output.linear.weight)
        nn.init.zeros_(self.output.linear.bias)
        self.overall = Chebyshev(joint_width, width) if "global" in conditions else None
        self.local = LocalContext(point_width, width, neighbours) if "local" in conditions else None
        self.temporal = TemporalContext(width) if "temporal" in conditions else None
        self.lengths = nn.Linear(KEYPOINTS * joint_width, KEYPOINTS - 1) if "limbs" in conditions else None
        self.limbs = nn.Linear(KEYPOINTS - 1, width) if "limbs" in conditions else None

    def context(
        self, joints: Float[Tensor, "frame 17 joint_width"], history: Float[Tensor, "age frame 17 3"]
    ) -> tuple[Float[Tensor, "#frame 17 width"], Float[Tensor, "frame 16"] | None]:
        """The sum of the conditions that no step changes, and the limb lengths if they are among them."""
        context, lengths = self.identity.unsqueeze(0), None
        if self.overall:
            context = context + self.overall(joints)
        if self.temporal:
            context = context + self.temporal(history)
        if self.lengths and self.limbs:
            lengths = 0.25 + 0.05 * self.lengths(merged(joints, 1)).float()
            context = context + self.limbs((lengths.detach() - 0.25) * 8).unsqueeze(1)
        return context, lengths

    def forward(
        self,
        pose: Float[Tensor, "frame hypothesis 17 3"],
        noisy: Float[Tensor, "frame hypothesis 17 3"],
        kept: Float[Tensor, "#frame 1 1 1"],
        context: Float[Tensor, "#frame 17 width"],
        cloud: Cloud | None,
    ) -> Float[Tensor, "frame hypothesis 17 3"]:
        """`noisy` is the sample in the diffusion's own units, and `pose` is the same in metres."""
        hypotheses = int(pose.shape[1])
        given = context.unsqueeze(1) + self.level(torch.cat([kept.sqrt(), (1 - kept).sqrt()], -1) * 4 - 2)
        if self.local and cloud:
            given = given + self.local(merged(pose, 1), cloud).reshape(-1, hypotheses, KEYPOINTS, self.width)
        joints = self.embed(merged(torch.cat([pose * 2, noisy], -1)))
        for block in self.blocks:
            joints = block(merged(joints.reshape(-1, hypotheses, KEYPOINTS, self.width) + given))
        return self.output(joints).float().reshape(-1, hypotheses, KEYPOINTS, 3)
