"""What the encoder sees of the sensors: the same numbers whichever way the wearer faces."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.body.skeleton import DEFAULT_HEIGHT
from nocam.imu.recording import TICK
from nocam.imu.sites import SITE_GROUPS, SITE_JOINTS, SITES
from nocam.learn.imu import geometry as geo
from nocam.learn.layers import add_constants

if TYPE_CHECKING:
    from jaxtyping import Float

_SITES = len(SITES)
# How much each site says about the heading: pelvis, torso, head, upper arms, wrists, thighs, shanks, feet.
_HEADING_WEIGHTS = np.array([6, 3, 1, 0.5, 0.2, 1.5, 1.5, 1])[SITE_GROUPS]
# Acceleration is also given summed up, with these memories in seconds: velocities that need no learning.
_MEMORIES = (0.25, 1.5)


@dataclass(frozen=True)
class Sensed:
    features: Float[Tensor, "time batch feature"]
    axes: Float[Tensor, "time batch 3 3 site"]
    """The measured orientations in the heading's frame; zero where nothing was measured."""
    measured: Float[Tensor, "time batch 1 site"]
    heading_from_world: Float[Tensor, "time batch 3 3"]
    state: Float[Tensor, "batch state"]


class SensorFeatures(nn.Module):
    size = _SITES * (9 + 3 * 6 + 3) + 2 + 8 + 1
    _STATE_PARTS = (9 * _SITES, 2, 3 * _SITES * len(_MEMORIES))
    state_size = sum(_STATE_PARTS)
    to_heading: Tensor
    to_matrix: Tensor
    decay: Tensor

    def __init__(self) -> None:
        super().__init__()
        # A turn about Y by an angle is cos × `cosine` + sin × `sine` + `fixed`. The heading is the turn that brings a
        # standing person's segments closest to the measured ones, so its cosine and sine are linear in their axes.
        cosine, sine, fixed = np.diag([1, 0, 1]), np.array([[0, 0, 1], [0, 0, 0], [-1, 0, 0]]), np.diag([0, 1, 0])
        standing = rot.to_matrix(standing_world()[SITE_JOINTS])
        to_heading = np.einsum("hij,sjk,s->iksh", [cosine, sine], standing, _HEADING_WEIGHTS).reshape(-1, 2)
        constants = {
            "to_heading": to_heading,
            "to_matrix": np.stack([cosine, sine.T, fixed]).reshape(3, 9),
            "decay": TICK / np.array(_MEMORIES)[:, None, None],
        }
        add_constants(self, constants)

    def forward(
        self,
        wxyz: Float[Tensor, "time batch site 4"],
        acceleration: Float[Tensor, "time batch site 3"],
        insoles: Float[Tensor, "time batch 4"],
        height: Float[Tensor, " batch"],
        state: Float[Tensor, "batch state"],
    ) -> Sensed:
        """Inputs are NaN where nothing was measured. A state of zeros is a cold start."""
        batch = int(wxyz.shape[1])
        last_axes, last_heading, last_sums = state.split(self._STATE_PARTS, -1)
        wxyz, measured = known(wxyz)
        acceleration, felt = known(acceleration.transpose(2, 3))
        insoles, has_insoles = known(insoles)
        measured, felt = measured.transpose(2, 3)[:, :, :1], felt[:, :, :1]
        acceleration = 40 * (acceleration / 40).tanh()  # impacts and faults don't swamp the sums

        axes = geo.from_quaternions(wxyz)
        axes_before = torch.cat([last_axes.reshape(1, batch, 3, 3, _SITES), axes])[:-1]
        spin = geo.turn_between(axes_before, axes) / TICK
        spin_known = (axes_before[:, :, :, 0].abs().sum(2, keepdim=True) > 0) * measured

        # Row t of `age` says how many ticks before t each frame lies, the carried state being the first frame.
        tick = torch.ones_like(axes_before[:, 0, 0, 0, 0]).cumsum(0)
        age = tick[:, None] - torch.cat([tick.new_zeros(1), tick])
        past = (age >= 0).float()
        summed = (-age.clamp(min=0) * self.decay).exp() * past
        carried = last_sums.reshape(batch, len(_MEMORIES), -1).transpose(0, 1).reshape(len(_MEMORIES), 1, -1)
        sums = summed[:, :, :1] * carried + summed[:, :, 1:] @ (acceleration.flatten(1) * TICK)
        sums = sums.reshape(len(_MEMORIES), -1, batch, 3, _SITES)

        headings = torch.cat([last_heading[None], axes.flatten(2) @ self.to_heading])
        strength = (headings * headings).sum(-1, keepdim=True)
        # With no sensor, the last heading holds; before the first one, it is zero.
        newest = ((past / (1 + age.abs())).unsqueeze(-1) * (strength[:, :, 0] > 1e-8)).argmax(1)
        headings = torch.where(strength > 1e-8, headings / strength.clamp(min=1e-8).sqrt(), state.new_tensor([1, 0]))
        heading = headings.gather(0, newest.unsqueeze(-1).expand(-1, -1, 2))
        before = torch.cat([last_heading[None], heading])[:-1]
        (cos, sin), (cos_before, sin_before) = heading.split(1, -1), before.split(1, -1)
        swing = torch.cat([cos * cos_before + sin * sin_before, 5 * (sin * cos_before - cos * sin_before)], -1)
        heading_from_world = (heading @ self.to_matrix[:2] + self.to_matrix[2]).reshape(-1, batch, 3, 3)

        quick, slow = (sums * felt).unbind(0)
        in_world = torch.cat([axes.flatten(3), spin / 2, acceleration / 5, quick * 2, slow], -1)
        in_heading = geo.apply(heading_from_world, in_world)
        own = [geo.in_own_axes(axes, spin) / 2, geo.in_own_axes(axes, acceleration) / 5]
        per_site = torch.cat([*own, measured, felt, spin_known], 2)
        tall = (height[:, None] / DEFAULT_HEIGHT - 1) * 10 + 0 * cos
        features = torch.cat(
            [in_heading.flatten(2), per_site.flatten(2), swing, insoles * 2 - has_insoles, has_insoles, tall], -1
        )

        kept = [axes[-1].flatten(1), heading[-1], sums[:, -1].transpose(0, 1).flatten(1)]
        turned_axes = in_heading[..., : 3 * _SITES].reshape(-1, batch, 3, 3, _SITES)
        return Sensed(features, turned_axes, measured, heading_from_world, torch.cat(kept, -1))


def known(values: Tensor) -> tuple[Tensor, Tensor]:
    """The values with zero for NaN, and 1 where they were known."""
    missing = values.isnan()
    return values.masked_fill(missing, 0), (~missing).float()
