"""The shipped IMU model: a causal encoder, and a diffusion head on its newest frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nocam.body.skeleton import DEFAULT_HEIGHT, FOLLOWS, JOINT_NAMES, Skeleton
from nocam.imu.recording import TICK
from nocam.imu.sites import SITES
from nocam.learn.corpus import moving_levers
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.encoder import JOINTS, Encoder, Estimate
from nocam.learn.imu.head import DiffusionHead
from nocam.learn.imu.losses import angles, on_pelvis, pose_losses, positions
from nocam.learn.recipe import Batch, Graph, Network

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.imu.geometry import Axes

_COVERAGE = 0.9
_LARGEST_RESIDUAL = 4.0


class ImuNetwork(Network):
    levers: Tensor
    radius: Tensor
    """For each joint, the 90% radius over the spread of the hypotheses; fitted on the validation subjects."""

    def __init__(self, width: int, blocks: int, head_width: int, denoising_steps: int, hypotheses: int) -> None:
        super().__init__()
        self.encoder = Encoder(width, blocks)
        self.head = DiffusionHead(3 * JOINTS, width, head_width, denoising_steps, hypotheses)
        levers = torch.tensor(moving_levers(Skeleton.from_height()) / DEFAULT_HEIGHT)
        self.register_buffer("levers", levers, persistent=False)
        self.register_buffer("radius", torch.full((len(JOINT_NAMES),), 2.0))

    def _encode(self, batch: Batch) -> Estimate:
        cold = batch["height"].new_zeros(len(batch["height"]), self.encoder.state_size)
        return self.encoder(batch["wxyz"], batch["acceleration"], batch["insoles"], batch["height"], cold)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        estimate = self._encode(batch)
        some = slice(None, None, 3)  # neighbouring frames teach the head little more
        with torch.autocast(estimate.axes.device.type, enabled=False):
            losses = pose_losses(estimate, batch, self.levers)
            truth = _in_heading(estimate, batch)[some]
            residual = geo.turn_between(estimate.axes.detach()[some], truth) / estimate.spread[some]
            losses["spread"] = 0.02 * (geo.length(residual) + estimate.spread[some].log()).mean()
        clean = (residual.detach() * 3**0.5).clamp(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        losses["diffusion"] = 0.05 * self.head.loss(
            clean.flatten(0, 1).flatten(1), estimate.features[some].flatten(0, 1)
        )
        return losses

    def _denoise(self, estimate: Estimate) -> tuple[Axes, Float[Tensor, "time batch 24"]]:
        """The mean of the hypotheses, and how far their joints lie from it, as a share of height."""
        batch = int(estimate.state.shape[0])
        scaled = self.head.sample(estimate.features.flatten(0, 1))
        turns = scaled.reshape(len(self.head.noise), -1, batch, 3, JOINTS) * (estimate.spread / 3**0.5)
        mean = turns.mean(0)
        axes = estimate.axes.flatten(-2)
        moved = geo.cross((turns - mean).repeat(1, 1, 1, 1, 3), axes) @ self.levers
        spread = geo.dot(moved, moved).mean(0).sqrt().squeeze(2)
        return geo.turned(axes, mean.repeat(1, 1, 1, 3)).reshape(-1, batch, 3, 3, JOINTS), spread

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        figures, ratios = [], []
        for batch in batches:
            estimate = self._encode(batch)
            axes, spread = self._denoise(estimate)
            truth = _in_heading(estimate, batch)
            errors = [angles(on_pelvis(guess) - on_pelvis(truth), 0)[..., 1:] for guess in (axes, estimate.axes)]
            degrees = [(2 * (error / 2).clamp(max=1).asin()).rad2deg().mean() for error in errors]
            velocity = estimate.heading_from_world @ batch["root"].diff(dim=0).unsqueeze(-1) / TICK
            figures.append(torch.stack([*degrees, geo.length(estimate.velocity - velocity).mean()]))
            distance = geo.length(positions((axes - truth).flatten(-2), batch["levers"]), 0).squeeze(2)
            ratios.append((distance / (spread * batch["height"][:, None] + 1e-6)).flatten(0, 1))
        self.radius.copy_(torch.cat(ratios).quantile(_COVERAGE, dim=0))
        names = "GA", "GA of the encoder", "velocity error"
        return dict(zip(names, torch.stack(figures).mean(0).tolist(), strict=True))

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Any number of ticks of one wearer. docs/architecture.md describes the inputs and outputs."""
        wxyz, acceleration, insoles, height, state = inputs
        estimate = self.encoder(wxyz[:, None], acceleration[:, None], insoles[:, None], height, state)
        axes, spread = self._denoise(estimate)
        in_heading = torch.cat([axes, estimate.axes], 1).flatten(-2)
        world_from_heading = estimate.heading_from_world.transpose(-1, -2)
        both = (world_from_heading @ in_heading).reshape(-1, 2, 3, 3, JOINTS).permute(1, 0, 4, 2, 3)
        moving = (world_from_heading @ torch.cat([estimate.spin, estimate.velocity], -1))[:, 0].transpose(1, 2)
        follows = torch.as_tensor(FOLLOWS)
        return (
            *both.index_select(2, follows).unbind(0),
            moving.index_select(1, follows),
            moving[:, JOINTS],
            estimate.clearance[:, 0],
            estimate.contact_logits[:, 0].sigmoid(),
            spread[:, 0] * (self.radius * height),
            estimate.state,
        )

    def graph(self) -> Graph:
        by_tick = {
            "wxyz": torch.full((2, len(SITES), 4), 0.5),
            "acceleration": torch.zeros(2, len(SITES), 3),
            "insoles": torch.zeros(2, 4),
        }
        return Graph(
            {**by_tick, "height": torch.tensor([DEFAULT_HEIGHT]), "state": torch.zeros(1, self.encoder.state_size)},
            (
                "rotations",
                "encoder_rotations",
                "spin",
                "velocity",
                "clearance",
                "contacts",
                "uncertainty",
                "next_state",
            ),
            {name: {0: "tick"} for name in by_tick},
        )


def _in_heading(estimate: Estimate, batch: Batch) -> Axes:
    """The true pose in the estimate's frame."""
    return geo.apply(estimate.heading_from_world, batch["axes"][:-1].flatten(-2)).reshape(estimate.axes.shape)
