"""The shipped IMU model: a causal encoder with a diffusion head on its newest frame, and a backward pass for files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nocam.body.skeleton import DEFAULT_HEIGHT, FOLLOWS, JOINT_NAMES, Skeleton
from nocam.imu.models import LOOK_AHEAD
from nocam.imu.recording import TICK
from nocam.imu.sites import SITES
from nocam.learn.corpus import moving_levers
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.decoder import JOINTS, Decoder, Estimate
from nocam.learn.imu.encoder import Encoded, Encoder, Hindsight
from nocam.learn.imu.head import DiffusionHead
from nocam.learn.imu.losses import angles, log_distances, on_pelvis, pose_losses
from nocam.learn.imu.radius import Widening
from nocam.learn.recipe import Batch, Graph, Network

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.imu.geometry import Axes
    from nocam.learn.imu.recipe import ImuRecipe

_LARGEST_RESIDUAL = 4.0
_OUTPUTS = "rotations", "spin", "velocity", "clearance", "contacts", "climbing", "uncertainty", "next_state"


class ImuNetwork(Network):
    levers: Tensor

    def __init__(self, recipe: ImuRecipe) -> None:
        super().__init__()
        self.look_ahead_from = recipe.look_ahead_from
        self.encoder = Encoder(recipe.width, recipe.blocks)
        self.hindsight, self.decoder = Hindsight(recipe.width), Decoder()
        self.head = DiffusionHead(
            3 * JOINTS, recipe.width, recipe.head_width, recipe.denoising_steps, recipe.hypotheses
        )
        levers = torch.tensor(moving_levers(Skeleton.from_height()) / DEFAULT_HEIGHT)
        self.register_buffer("levers", levers, persistent=False)
        self.widen, self.widen_ahead = Widening(), Widening()

    def _encode(self, batch: Batch) -> Encoded:
        cold = batch["height"].new_zeros(len(batch["height"]), self.encoder.state_size)
        return self.encoder(batch["wxyz"], batch["acceleration"], batch["insoles"], batch["height"], cold)

    def _decode(self, encoded: Encoded, height: Tensor, ahead: bool = False) -> Estimate:
        outputs = encoded.outputs
        if ahead:
            outputs = outputs.detach().float() + self.hindsight(encoded.features, encoded.features[0].detach() * 0)[0]
        return self.decoder(outputs, encoded.sensed.axes, encoded.sensed.heading_from_world, height)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        encoded = self._encode(batch)
        some = slice(None, None, 4)  # neighbouring frames teach the head little more
        estimate = self._decode(encoded, batch["height"])
        later = self._decode(encoded, batch["height"], ahead=True) if progress >= self.look_ahead_from else None
        with torch.autocast(estimate.axes.device.type, enabled=False):
            losses = pose_losses(estimate, batch, self.levers)
            if later is not None:
                ahead = pose_losses(replace(later, spread=estimate.spread), batch, self.levers)
                losses["look-ahead"] = 0.5 * torch.stack([*ahead.values()]).sum()
            truth = _in_heading(estimate, batch)[some]
            residual = geo.turn_between(estimate.axes.detach()[some], truth) / estimate.spread[some]
            losses["spread"] = 0.02 * (geo.length(residual) + estimate.spread[some].log()).mean()
        clean = (residual.detach() * 3**0.5).clamp(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        losses["diffusion"] = 0.05 * self.head.loss(
            clean.flatten(0, 1).flatten(1), encoded.features[some].flatten(0, 1)
        )
        return losses

    def _denoise(self, encoded: Encoded, estimate: Estimate) -> Axes:
        """The mean of the hypotheses."""
        batch = int(encoded.state.shape[0])
        scaled = self.head.sample(encoded.features.flatten(0, 1)).mean(0).reshape(-1, batch, 3, JOINTS)
        turns = (scaled * (estimate.spread / 3**0.5)).repeat(1, 1, 1, 3)
        return geo.turned(estimate.axes.flatten(-2), turns).reshape(-1, batch, 3, 3, JOINTS)

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        figures, radii, distances = [], [], []
        for batch in batches:
            encoded = self._encode(batch)
            estimate, later = (self._decode(encoded, batch["height"], ahead) for ahead in (False, True))
            guesses, truth = (self._denoise(encoded, estimate), later.axes), _in_heading(estimate, batch)
            errors = [angles(on_pelvis(guess) - on_pelvis(truth), 0)[..., 1:] for guess in guesses]
            degrees = [(2 * (error / 2).clamp(max=1).asin()).rad2deg().mean() for error in errors]
            velocity = estimate.heading_from_world @ batch["root"].diff(dim=0).unsqueeze(-1) / TICK
            speeds = [geo.length(each.velocity - velocity).mean() for each in (estimate, later)]
            figures.append(torch.stack([(degrees[0] + degrees[1]) / 2, *degrees, *speeds]))
            radii.append(torch.stack([estimate.log_radius, later.log_radius]))
            distances.append(torch.stack([log_distances((guess - truth).flatten(-2), batch) for guess in guesses]))
        passes = (torch.cat([part.flatten(1, 2) for part in parts], 1) for parts in (radii, distances))
        for widening, *found in zip((self.widen, self.widen_ahead), *passes, strict=True):
            widening.fit(*found)
        names = "GA", "causal", "looking ahead", "velocity error", "velocity error looking ahead"
        return dict(zip(names, torch.stack(figures).mean(0).tolist(), strict=True))

    def _results(self, estimate: Estimate, poses: list[Axes], height: Tensor, widen: Widening) -> tuple[Tensor, ...]:
        """Each of the poses and then the rest of `_OUTPUTS` but the state, for one wearer, in the world."""
        world_from_heading, follows = estimate.heading_from_world.transpose(-1, -2), torch.as_tensor(FOLLOWS)
        axes = world_from_heading @ torch.cat(poses, 1).flatten(-2)
        rotations = axes.reshape(-1, len(poses), 3, 3, JOINTS).permute(1, 0, 4, 2, 3).index_select(2, follows)
        moving = (world_from_heading @ torch.cat([estimate.spin, estimate.velocity], -1))[:, 0].transpose(1, 2)
        off_pelvis = torch.arange(len(JOINT_NAMES)) > 0
        return (
            *rotations.unbind(0),
            moving.index_select(1, follows),
            moving[:, JOINTS],
            estimate.clearance[:, 0],
            estimate.contact_logits[:, 0].sigmoid(),
            estimate.climbing_logit[:, 0].sigmoid(),
            widen(estimate.log_radius[:, 0]).exp() * (off_pelvis * height),
        )

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Any number of ticks of one wearer. docs/architecture.md describes the inputs and outputs."""
        wxyz, acceleration, insoles, height, state = inputs
        encoded = self.encoder(wxyz[:, None], acceleration[:, None], insoles[:, None], height, state)
        estimate, sensed = self._decode(encoded, height), encoded.sensed
        results = self._results(estimate, [estimate.axes, self._denoise(encoded, estimate)], height, self.widen)
        digest = torch.cat([part.flatten(1) for part in (encoded.features, sensed.axes, sensed.heading_from_world)], 1)
        return *results, encoded.state, digest

    def look_ahead(self, digest: Float[Tensor, "tick number"], height: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """The same ticks again, knowing the later ones. The state is carried from the last block to the first."""
        features, axes, heading = digest[:, None].split([self.encoder.width, 9 * len(SITES), 9], -1)
        change, state = self.hindsight(features, state)
        outputs = self.encoder.output(features) + change
        estimate = self.decoder(outputs, axes.reshape(-1, 1, 3, 3, len(SITES)), heading.reshape(-1, 1, 3, 3), height)
        return *self._results(estimate, [estimate.axes], height, self.widen_ahead), state

    def graph(self) -> Graph:
        by_tick = {
            "wxyz": torch.full((2, len(SITES), 4), 0.5),
            "acceleration": torch.zeros(2, len(SITES), 3),
            "insoles": torch.zeros(2, 4),
        }
        height, width = torch.tensor([DEFAULT_HEIGHT]), self.encoder.width
        backward = Graph(
            {"digest": torch.ones(2, width + 9 * len(SITES) + 9), "height": height, "state": torch.zeros(1, width)},
            _OUTPUTS,
            {"digest": {0: "tick"}},
        )
        return Graph(
            {**by_tick, "height": height, "state": torch.zeros(1, self.encoder.state_size)},
            ("encoder_rotations", *_OUTPUTS, "digest"),
            {name: {0: "tick"} for name in by_tick},
            {LOOK_AHEAD: backward},
        )


def _in_heading(estimate: Estimate, batch: Batch) -> Axes:
    """The true pose in the estimate's frame."""
    return geo.apply(estimate.heading_from_world, batch["axes"][:-1].flatten(-2)).reshape(estimate.axes.shape)
