"""The two point encoders. Each turns the last few clouds, newest first, into tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from nocam.learn.mmdiff.attention import keep_variance, perceptron
from nocam.learn.mmdiff.grouping import FAR, PER_METRE, ball_query, compact, farthest_points, nearest, pick

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


class Tokens(NamedTuple):
    features: Float[Tensor, "frame token width"]
    places: Float[Tensor, "frame token 3"]
    present: Bool[Tensor, "frame token"]


class PointAttention(nn.Module):
    """Each point attends to its neighbours, with a weight for each channel."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.inner = inner
        self.enter, self.leave = nn.Linear(width, inner), nn.Linear(inner, width)
        self.query, self.key, self.value = (nn.Linear(inner, inner, bias=False) for _ in range(3))
        self.offset = nn.Sequential(nn.Linear(3, inner), nn.ReLU(), nn.Linear(inner, inner))
        self.weigh = nn.Sequential(nn.Linear(inner, inner), nn.ReLU(), nn.Linear(inner, inner, bias=False))

    def forward(
        self,
        features: Float[Tensor, "frame point width"],
        neighbours: Int[Tensor, "frame neighbour point"],
        offsets: Float[Tensor, "frame neighbour point 3"],
    ) -> Tensor:
        inner, offsets = self.enter(features), self.offset(offsets)
        logits = self.weigh(self.query(inner).unsqueeze(1) - pick(self.key(inner), neighbours) + offsets)
        logits = logits * self.inner**-0.5
        # Written out, because ONNX Runtime's softmax is many times slower on any axis but the last.
        weights = (logits - logits.detach().amax(1, keepdim=True)).exp()
        return features + self.leave(
            (weights * (pick(self.value(inner), neighbours) + offsets)).sum(1) / weights.sum(1)
        )


class PointTransformer(nn.Module):
    """Zhao et al. (2021), as mmDiff has it: every point stays, and the width doubles from block to block."""

    def __init__(self, columns: int, width: int, blocks: int, inner: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        widths = [width >> halvings for halvings in reversed(range(blocks))]
        self.widen = nn.ModuleList(
            nn.Sequential(perceptron(before, after, after), nn.LayerNorm(after))
            for before, after in zip([columns, *(3 + each for each in widths[:-1])], widths, strict=True)
        )
        keep_variance(self.widen)
        self.blocks = nn.ModuleList(PointAttention(each, inner) for each in widths)

    def forward(self, clouds: Float[Tensor, "frame age point column"], present: Tensor) -> Tokens:
        points, present = compact(clouds.flatten(1, 2), present.flatten(1), self.neighbours)
        places, features = points[..., :3], points[..., 3:]
        squares, neighbours = nearest(places, places, present, self.neighbours)
        neighbours = torch.where(squares < FAR, neighbours, neighbours[..., :1]).transpose(1, 2)
        scaled = places * PER_METRE
        offsets = scaled.unsqueeze(1) - pick(scaled, neighbours)
        for widen, block in zip(self.widen, self.blocks, strict=True):
            features = block(widen(torch.cat([scaled, features], -1)), neighbours, offsets)
        return Tokens(features, places, present)


class Point4DConvolution(nn.Module):
    """Fan et al. (2021): every second cloud gives anchors, which take a maximum over a ball in three clouds."""

    def __init__(self, columns: int, width: int, anchors: int, radius: float, samples: int) -> None:
        super().__init__()
        self.anchors, self.radius, self.samples = anchors, radius, samples
        self.kernel, self.position = nn.Linear(columns + 1, width, bias=False), nn.Linear(4, width)

    def forward(self, clouds: Float[Tensor, "frame age point column"], present: Tensor) -> Tokens:
        ages, tokens = int(clouds.shape[1]), []
        for age in range(0, ages, 2):
            index, real = farthest_points(clouds[:, age, :, :3], present[:, age], self.anchors)
            anchors = pick(clouds[:, age], index)
            places, balls = anchors[..., :3], []
            itself = self._relative(anchors.unsqueeze(2), places, 0)
            for other in range(max(age - 1, 0), min(age + 2, ages)):
                cloud = clouds[:, other]
                index, inside = ball_query(places, cloud[..., :3], present[:, other], self.radius, self.samples)
                ball = self._relative(pick(cloud, index), places, other - age)
                balls.append(torch.where(inside.unsqueeze(-1), ball, itself))
            position = self.position(torch.cat([places * PER_METRE, torch.full_like(places[..., :1], age)], -1))
            tokens.append(Tokens(self.kernel(torch.cat(balls, 2)).amax(2) + position, places, real))
        return Tokens(*(torch.cat(parts, 1) for parts in zip(*tokens, strict=True)))

    def _relative(self, ball: Float[Tensor, "frame anchor sample column"], anchors: Tensor, older: int) -> Tensor:
        offsets = (ball[..., :3] - anchors.unsqueeze(2)) / self.radius
        return torch.cat([offsets, torch.full_like(ball[..., :1], older), ball[..., 3:]], -1)
