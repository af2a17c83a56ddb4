"""The mmMesh baseline (Xue et al. 2021), with keypoints in place of its SMPL parameters."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.body.keypoint_shape import KEYPOINTS
from nocam.learn.mmdiff.attention import keep_variance, perceptron, zeroed
from nocam.learn.mmdiff.first_stage import Input, StackingStage
from nocam.learn.mmdiff.grouping import FAR, PER_METRE, nearest, pick
from nocam.learn.radar.encoder import MASKED

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_WIDTH, _POINT_WIDTH, _LAYERS = 64, 24, 3
_HEIGHTS, _ACROSS, _SPACING, _NEIGHBOURS = 9, 3, 0.3, 8


class _Pool(nn.Module):
    """A perceptron on each point, and their mean under learned weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.each, self.weigh = perceptron(inputs, 32, 48, _WIDTH), nn.Linear(_WIDTH, 1, bias=False)

    def forward(self, points: Float[Tensor, "*batch point input"], present: Bool[Tensor, "*batch point"]) -> Tensor:
        features, present = self.each(points), present.unsqueeze(-1)
        weights = torch.where(present, self.weigh(features), MASKED).softmax(-2) * present
        return nn.functional.layer_norm((weights * features).sum(-2), [_WIDTH])


class MmMesh(StackingStage):
    """One recurrent network finds the person. A grid of anchors there gathers points for a second one."""

    grid: Tensor

    def __init__(self, given: Input) -> None:
        super().__init__(given, 2 * _WIDTH, 4 * _LAYERS * _WIDTH)
        self.each_point = perceptron(given.columns + 1, 8, 16, _POINT_WIDTH)
        self.whole, self.near = _Pool(3 + _POINT_WIDTH), _Pool(6 + _POINT_WIDTH)
        self.whole_memory, self.near_memory = (nn.LSTM(_WIDTH, _WIDTH, _LAYERS) for _ in range(2))
        self.locate = perceptron(_WIDTH, 16, 2)
        # The first kernel spans the grid's whole cross-section, so the 3D convolutions run over height alone.
        self.voxels = nn.Sequential(
            nn.Conv1d(_ACROSS**2 * _WIDTH, 96, 3), nn.SiLU(), nn.Conv1d(96, 128, 5), nn.SiLU(),
            nn.Conv1d(128, _WIDTH, 3), nn.Flatten(), nn.LayerNorm(_WIDTH),
        )  # fmt: skip
        keep_variance(self.each_point, self.whole.each, self.near.each, self.voxels)
        for lstm in self.whole_memory, self.near_memory:
            for layer in range(_LAYERS):
                nn.init.kaiming_normal_(getattr(lstm, f"weight_ih_l{layer}"))
        self.combine = nn.Sequential(nn.Linear(2 * _WIDTH, 2 * _WIDTH), nn.LayerNorm(2 * _WIDTH), nn.SiLU())
        self.decode = zeroed(2 * _WIDTH, 4 * KEYPOINTS)
        grid = torch.tensor([[x, y, z] for y, x, z in product(range(_HEIGHTS), range(_ACROSS), range(_ACROSS))]).float()
        self.register_buffer("grid", (grid - grid.mean(0)) * _SPACING, persistent=False)

    def estimate(self, clouds: Tensor, present: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch = int(memory.shape[0])
        states = memory[:, 1:].reshape(batch, 4, _LAYERS, _WIDTH).permute(1, 2, 0, 3).contiguous().unbind(0)
        points, present = clouds[:, :, 0].flatten(0, 1), present[:, :, 0].flatten(0, 1)
        places = points[..., :3] * PER_METRE
        features = self.each_point(torch.cat([places, places.norm(dim=-1, keepdim=True), points[..., 3:]], -1))

        def remembered(lstm: nn.Module, frames: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
            with torch.autocast(frames.device.type, enabled=False):
                return lstm(frames.float().reshape(-1, batch, _WIDTH), state)

        whole, first = remembered(self.whole_memory, self.whole(torch.cat([places, features], -1), present), states[:2])
        x, z = self.locate(whole).float().unsqueeze(2).unbind(-1)
        spot = torch.stack([x, torch.zeros_like(x), z], -1)
        anchors = (self.grid + spot.flatten(0, 1).detach()) * PER_METRE
        squares, index = nearest(anchors, places, present, _NEIGHBOURS)
        offsets = pick(places, index) - anchors.unsqueeze(2)
        cells = torch.cat([anchors.unsqueeze(2).expand_as(offsets), offsets, pick(features, index)], -1)
        cells = self.near(cells, squares < FAR).reshape(-1, _HEIGHTS, _ACROSS**2 * _WIDTH)
        near, second = remembered(self.near_memory, self.voxels(cells.transpose(1, 2)), states[2:])

        combined = self.combine(torch.cat([whole, near], -1))
        pelvis, others = (self.decode(combined).float() * 0.3).reshape(-1, batch, KEYPOINTS, 4).split([1, 16], 2)
        pelvis = pelvis * pelvis.new_tensor([0, 1, 0, 1]) + torch.cat([spot, torch.zeros_like(spot[..., :1])], -1)
        kept = torch.stack([*first, *second]).permute(2, 0, 1, 3).flatten(1)
        joints = combined.unsqueeze(2).expand(-1, -1, KEYPOINTS, -1)
        return joints, torch.cat([pelvis, others], 2), torch.cat([torch.ones_like(memory[:, :1]), kept], -1)
