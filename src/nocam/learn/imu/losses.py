"""DiffusionPoser's five losses, and those of what the encoder predicts besides."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from nocam.body.skeleton import FOOT_POINTS, joints
from nocam.imu.recording import TICK
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.decoder import Estimate
from nocam.learn.imu.radius import quantile_loss
from nocam.learn.recipe import Batch

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.imu.geometry import Axes, Vectors

_WATCHED = [*FOOT_POINTS, *joints("pelvis", "knee", "head", "elbow", "wrist")]


def positions(axes: Float[Tensor, "time batch 3 lever"], levers: Float[Tensor, "batch lever joint"]) -> Vectors:
    return torch.einsum("tbxl,blj->tbxj", axes, levers)


def on_pelvis(axes: Axes) -> Float[Tensor, "time batch 3 lever"]:
    """Every joint's axes as the pelvis sees them."""
    return geo.apply(axes[..., 0].transpose(-1, -2), axes.flatten(-2))


def angles(difference: Float[Tensor, "time batch 3 lever"], floor: float) -> Float[Tensor, "time batch moving"]:
    """About the angle between rotations, from the difference of their axes."""
    squares = (difference * difference).sum(2).unflatten(-1, (3, -1)).sum(2)
    return (squares / 2 + floor**2).sqrt()


def log_distances(error: Float[Tensor, "time batch 3 lever"], batch: Batch) -> Float[Tensor, "time batch 24"]:
    """Of how far each joint lies from the true one about the pelvis, as a share of height."""
    return (geo.length(positions(error, batch["levers"]), 0.002).squeeze(2) / batch["height"][:, None]).log()


def pose_losses(estimate: Estimate, batch: Batch, unit_levers: Float[Tensor, "lever 24"]) -> dict[str, Tensor]:
    """Distances, not their squares: the figures that users see are mean distances too."""
    world_from_heading = estimate.heading_from_world.transpose(-1, -2)
    truth, contacts = batch["axes"][:-1], batch["contacts"]
    axes = geo.apply(world_from_heading, estimate.axes.flatten(-2))
    error = axes - truth.flatten(-2)
    aligned_error = on_pelvis(estimate.axes) - on_pelvis(truth)

    step = world_from_heading @ estimate.velocity * TICK
    step_error = step - batch["root"].diff(dim=0).unsqueeze(-1)
    travel_error = step_error.cumsum(0) / torch.arange(1, len(step) + 1, device=step.device)[:, None, None, None]
    moved = positions(error, batch["levers"][..., _WATCHED]).diff(dim=0) + step_error[:-1]
    # Feet are held still on the skeleton that the tracker will show, which is not the clip's own.
    feet = axes @ unit_levers[:, FOOT_POINTS] * batch["height"][:, None, None]
    slide = geo.length(feet.diff(dim=0) + step[:-1], 0.001).squeeze(2) * contacts[:-2] * contacts[1:-1]
    spin = estimate.heading_from_world @ geo.turn_between(truth, batch["axes"][1:]) / TICK
    # Joints that can only be guessed count for less, or their noise would drown what can be learnt of the others.
    focus = (0.2 / estimate.spread.detach()[:, :, 0].clamp(min=0.1)) ** 0.7
    beyond = log_distances(error.detach(), batch) - estimate.log_radius
    return {
        "rotation": 1.5 * (focus * (0.4 * angles(error, 0.01) + angles(aligned_error, 0.01))).mean(),
        "smoothness": 1.5 * angles(error.diff(dim=0), 0.005).mean() + 4 * geo.length(moved.diff(dim=0), 0.001).mean(),
        "position": geo.length(positions(aligned_error, batch["levers"]), 0.005).mean(),
        "travel": (0.25 * geo.length(step_error, 0.001).mean() + 0.4 * geo.length(travel_error, 0.001).mean()) / TICK,
        # Small beside the travel, and would be drowned by it.
        "rise": (0.4 * step_error[:, :, 1].abs().mean() + 0.8 * travel_error[:, :, 1].abs().mean()) / TICK,
        "slide": 0.25 * slide.mean() / TICK,
        "spin": 0.04 * geo.length(estimate.spin - spin, 0.05).mean(),
        "contacts": 0.1 * binary_cross_entropy_with_logits(estimate.contact_logits, contacts[:-1]),
        "clearance": smooth_l1_loss(estimate.clearance, batch["clearance"][:-1], beta=0.005),
        "climbing": 0.1 * binary_cross_entropy_with_logits(estimate.climbing_logit, batch["climbing"][:-1]),
        "radius": 0.05 * quantile_loss(beyond),
    }
