"""The PoseFormer baseline (Zheng et al. 2021), as a causal refiner of coarse poses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.body.keypoint_shape import KEYPOINTS
from nocam.learn.mmdiff.attention import Transformer, zeroed

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.mmdiff.first_stage import Frames

_HEADS = 8


class PoseFormer(nn.Module):
    """Attention among the joints of each pose, then among the poses, and a weighted mean over time."""

    def __init__(self, poses: int, joint_width: int, layers: int) -> None:
        super().__init__()
        self.poses, self.width = poses, KEYPOINTS * joint_width
        self.embed = nn.Linear(3, joint_width)
        self.joints = nn.Parameter(torch.randn(KEYPOINTS, joint_width) * 0.02)
        self.ages = nn.Parameter(torch.randn(poses, self.width) * 0.02)
        self.spatial, self.temporal = (
            Transformer(width, layers, _HEADS, width // _HEADS, 2 * width) for width in (joint_width, self.width)
        )
        self.mean = nn.Linear(poses, 1)
        self.output = nn.Sequential(nn.LayerNorm(self.width), zeroed(self.width, 3 * KEYPOINTS))

    def losses(self, frames: Frames, truth: Float[Tensor, "frame 17 3"]) -> dict[str, Tensor]:
        return {"refined": 10 * (self(frames) - truth)[:, 1:].norm(dim=-1).mean()}

    def forward(self, frames: Frames) -> Float[Tensor, "frame 17 3"]:
        poses = torch.cat([frames.pose.unsqueeze(1), frames.history], 1)
        each = self.spatial(self.embed(poses.flatten(0, 1)) + self.joints).reshape(-1, self.poses, self.width)
        mixed = self.mean(self.temporal(each + self.ages).transpose(1, 2))[..., 0]
        pose = frames.pose + 0.1 * self.output(mixed).float().reshape(-1, KEYPOINTS, 3)
        return pose - pose[:, :1]
