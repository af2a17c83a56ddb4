"""First stages that see the last few clouds and remember their own last poses."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from nocam.body.editing import standing
from nocam.body.keypoint_shape import KEYPOINTS
from nocam.body.keypoints import keypoints
from nocam.body.skeleton import Skeleton
from nocam.learn.mmdiff.attention import Transformer, perceptron, zeroed
from nocam.learn.radar.encoder import MASKED, Coarse, FirstStage
from nocam.radar.locator import USUAL_SPOT

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_CHUNK = 32


@dataclass(frozen=True)
class Input:
    columns: int
    points: int
    """The most in one cloud."""
    stack: int
    """Clouds that are seen together."""
    history: int
    """Earlier poses that are kept."""
    centred: bool
    """On the scene's anchor, which is then the true pelvis."""


class Frames(NamedTuple):
    """What a refiner is given. Places are relative to the pelvis."""

    pose: Float[Tensor, "frame 17 3"]
    joints: Float[Tensor, "frame 17 joint_width"]
    history: Float[Tensor, "frame age 17 3"]
    points: Float[Tensor, "frame point column"]
    present: Bool[Tensor, "frame point"]


@dataclass(frozen=True)
class Stacked(Coarse):
    """Its point features are the points of the whole stack themselves, relative to the pelvis."""

    present: Bool[Tensor, "time batch point"]
    history: Float[Tensor, "time batch age 17 3"]
    """The coarse poses before each frame, newest first. Before the first frame, they are that frame's."""

    def frames(self) -> Frames:
        parts = self.pose, self.joints, self.history, self.point_features, self.present
        return Frames(*(part.flatten(0, 1) for part in parts))


def _recent(series: Tensor, count: int) -> Tensor:
    """From the `count`th frame of (time, batch, ...) on, that frame and those before: (time, batch, count, ...)."""
    return torch.stack([series[count - 1 - age : -age or None] for age in range(count)], 2)


class StackingStage(FirstStage):
    """The state is the clouds before, the poses before, 1 once there are any, and what a subclass remembers."""

    upright: Tensor
    decode: nn.Linear
    """The last layer, which is zero until it has been trained."""

    def __init__(self, given: Input, joint_width: int, memory: int = 0) -> None:
        self.given = given
        self.sizes = [given.stack * given.points * (given.columns + 1), given.history * KEYPOINTS * 3, 1 + memory]
        super().__init__(given.columns, joint_width, sum(self.sizes))
        upright = keypoints(standing(Skeleton.from_height(), 0.1, 10).positions[0])
        self.register_buffer("upright", torch.tensor(upright - upright[0]), persistent=False)

    @abstractmethod
    def estimate(
        self, clouds: Float[Tensor, "time batch age point column"], present: Tensor, memory: Tensor
    ) -> tuple[Float[Tensor, "time batch 17 joint_width"], Float[Tensor, "time batch 17 4"], Tensor]:
        """Each joint's feature; its offset from standing upright and the logarithm of its error; and the memory."""

    def _rows(self, points: Tensor, mask: Tensor) -> Float[Tensor, "time batch point column+1"]:
        """Exactly `points` rows a cloud, each with a 1 at its end if it is real. Strength counts within a cloud."""
        places, measured = torch.where(mask & (points.abs() < 1e30), points, 0).split([3, self.given.columns - 3])
        others, strength = (measured.sign() * (measured.abs() + 1).log()).split([self.given.columns - 4, 1])
        real = mask.unsqueeze(0).float()
        strength = strength - strength.sum(-1, keepdim=True) / real.sum(-1, keepdim=True).clamp(min=1)
        rows = torch.cat([places, others, strength * real / 2, real]).permute(1, 2, 3, 0)
        spare = rows.new_zeros(*rows.shape[:2], self.given.points, self.given.columns + 1)
        return torch.cat([rows, spare], 2)[:, :, : self.given.points]

    def after(self, points: Tensor, mask: Tensor) -> Float[Tensor, "batch state_size"]:
        """The state that knows these `stack` clouds and nothing else."""
        clouds = self._rows(points, mask).transpose(0, 1).flatten(1)
        return nn.functional.pad(clouds, (0, sum(self.sizes[1:])))

    def forward(self, points: Tensor, mask: Tensor, scene: Tensor, hidden: Tensor) -> Stacked:
        given, batch = self.given, int(hidden.shape[0])
        clouds, poses, rest = hidden.split(self.sizes, -1)
        clouds = clouds.reshape(batch, given.stack, given.points, -1).transpose(0, 1)
        clouds = torch.cat([clouds, self._rows(points, mask)])
        places, measured, present = _recent(clouds[1:], given.stack).split([3, given.columns - 3, 1], -1)
        origin = torch.stack([scene[..., 0], -scene[..., 2], scene[..., 1]], -1).unsqueeze(2)
        if not given.centred:
            origin = 0 * origin + origin.new_tensor([USUAL_SPOT[0], 0, USUAL_SPOT[1]])

        def around(centre: Tensor) -> Tensor:
            return torch.cat([places - centre.unsqueeze(2), measured], -1) * present

        joints, decoded, memory = self.estimate(around(origin), present[..., 0] > 0, rest)
        offsets, spread = decoded.float().split([3, 1], -1)
        pelvis, others = (offsets + self.upright).split([1, KEYPOINTS - 1], 2)
        pelvis, pose = pelvis + origin, torch.cat([torch.zeros_like(pelvis), others], 2)
        cold = (1 - rest[:, :1, None]) * pose[:1]
        poses = torch.cat([poses.reshape(batch, given.history, KEYPOINTS, 3).transpose(0, 1) + cold, pose])
        kept = [part.transpose(0, 1).flatten(1) for part in (clouds[-given.stack :], poses[-given.history :])]
        return Stacked(
            pelvis, pose, (spread - 3).clamp(max=0).exp() + 0.003, joints, around(pelvis.detach()).flatten(2, 3),
            torch.cat([*kept, memory], -1), present.flatten(2) > 0, _recent(poses[:-1], given.history),
        )  # fmt: skip


class GlobalContext(StackingStage):
    """A transformer over a point encoder's tokens and a learned token for each joint.

    `pooled` makes it the paper's baseline: no joint tokens, and one feature from a maximum over the others.
    """

    def __init__(
        self, given: Input, tokens: nn.Module, transformer: Transformer, width: int, joint_width: int, pooled: bool
    ) -> None:
        super().__init__(given, joint_width)
        self.tokens, self.transformer = tokens, transformer
        self.templates = None if pooled else nn.Parameter(torch.randn(KEYPOINTS, width))
        self.reduce = perceptron(width, width // 2, joint_width)
        self.expand = nn.Sequential(nn.LayerNorm(joint_width), nn.Linear(joint_width, 64), nn.SiLU())
        self.decode = zeroed(64, 4 * KEYPOINTS if pooled else 4)

    def _features(self, clouds: Tensor, present: Tensor) -> Float[Tensor, "frame #17 joint_width"]:
        tokens, _, present = self.tokens(clouds, present)
        if self.templates is None:
            tokens = torch.where(present.unsqueeze(-1), self.transformer(tokens, present), MASKED).amax(1, keepdim=True)
            return self.reduce(torch.where(tokens > MASKED / 2, tokens, 0))
        templates = self.templates.expand(tokens.shape[0], -1, -1)
        present = torch.cat([torch.ones_like(templates[..., 0], dtype=torch.bool), present], 1)
        return self.reduce(self.transformer(torch.cat([templates, tokens], 1), present, KEYPOINTS))

    def estimate(self, clouds: Tensor, present: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch, frames = int(memory.shape[0]), (clouds.flatten(0, 1), present.flatten(0, 1))
        if torch.jit.is_tracing():
            features = self._features(*frames)
        else:  # a whole batch of the second stage would not fit in memory
            features = torch.cat(list(map(self._features, *(part.split(_CHUNK) for part in frames))))
        decoded = self.decode(self.expand(features)).reshape(-1, batch, KEYPOINTS, 4)
        joints = features.expand(-1, KEYPOINTS, -1).reshape(-1, batch, KEYPOINTS, self.joint_width)
        return joints.float(), decoded * 0.3, torch.ones_like(memory)
