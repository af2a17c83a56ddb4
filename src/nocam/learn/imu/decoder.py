"""From a tick's features to its pose and movement."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.body.skeleton import DEFAULT_HEIGHT, FOLLOWS, JOINT_NAMES, MOVING, joints
from nocam.imu.sites import SITE_JOINTS, SITES
from nocam.learn.imu import geometry as geo
from nocam.learn.layers import add_constants

if TYPE_CHECKING:
    from jaxtyping import Float

JOINTS = len(MOVING)
# A joint with no sensor is also predicted in the axes of the sensors next to it. There it is a joint angle, which is
# the same whether the wearer stands or lies.
_NEIGHBOURS = {
    "pelvis": ("torso",), "hip": ("shank", "pelvis"), "knee": ("thigh", "foot"), "ankle": ("shank",),
    "spine1": ("pelvis", "torso"), "spine2": ("pelvis", "torso"), "spine3": ("pelvis", "head"),
    "collar": ("pelvis", "torso"), "neck": ("head", "torso"), "head": ("torso",), "shoulder": ("wrist", "torso"),
    "elbow": ("upper_arm",),
}  # fmt: skip
_ANCHORED, _ANCHORS = np.transpose(
    [
        (FOLLOWS[joint], SITES.index(site if site in SITES else JOINT_NAMES[joint].replace(name, site)))
        for name, sites in _NEIGHBOURS.items()
        for joint in joints(name)
        for site in sites
    ]
)
_OUTPUTS = {
    "axes": 6 * JOINTS, "anchored": 6 * len(_ANCHORS), "correction": 3 * len(SITES), "spin": 3 * JOINTS, "velocity": 3,
    "clearance": 1, "contacts": 4, "climbing": 1, "spread": JOINTS, "radius": len(JOINT_NAMES),
}  # fmt: skip
OUTPUT_SIZE = sum(_OUTPUTS.values())


@dataclass(frozen=True)
class Estimate:
    """Directions are in the frame of the sensors' heading."""

    axes: Float[Tensor, "time batch 3 3 moving"]
    spin: Float[Tensor, "time batch 3 moving"]
    """Each joint's angular velocity over the coming tick, in rad/s."""
    velocity: Float[Tensor, "time batch 3 1"]
    """The pelvis's velocity over the coming tick, in m/s."""
    clearance: Float[Tensor, "time batch"]
    contact_logits: Float[Tensor, "time batch 4"]
    climbing_logit: Float[Tensor, "time batch"]
    spread: Float[Tensor, "time batch 1 moving"]
    """The expected size of each joint's error, in radians: the unit in which the diffusion head works."""
    log_radius: Float[Tensor, "time batch 24"]
    """Of the radius that holds each joint of a person in the training data, as a share of their height."""
    heading_from_world: Float[Tensor, "time batch 3 3"]


class Decoder(nn.Module):
    """It has no weights."""

    standing: Tensor
    beside: Tensor
    to_anchors: Tensor
    from_anchors: Tensor
    to_joints: Tensor

    def __init__(self) -> None:
        super().__init__()
        standing = rot.to_matrix(standing_world()[MOVING])
        on_sites = FOLLOWS[SITE_JOINTS]
        beside = standing[on_sites[_ANCHORS]].swapaxes(1, 2) @ standing[_ANCHORED]
        constants = {
            "standing": standing.transpose(1, 2, 0)[:, :2],
            "beside": beside.transpose(1, 2, 0)[:, :2],
            "to_anchors": np.eye(len(SITES))[:, _ANCHORS],
            "from_anchors": np.eye(JOINTS)[_ANCHORED],
            "to_joints": np.eye(JOINTS)[on_sites],
        }
        add_constants(self, constants)

    def forward(
        self,
        outputs: Float[Tensor, "time batch output"],
        sensors: Float[Tensor, "time batch 3 3 site"],
        heading_from_world: Float[Tensor, "time batch 3 3"],
        height: Float[Tensor, " batch"],
    ) -> Estimate:
        """`sensors` are the measured axes in the heading's frame, and zero where nothing was measured."""
        raw = dict(zip(_OUTPUTS, outputs.float().split(list(_OUTPUTS.values()), -1), strict=True))

        def shaped(name: str, *axes: int) -> Tensor:
            return raw[name].reshape(-1, int(height.shape[0]), *axes, _OUTPUTS[name] // prod(axes))

        with torch.autocast(height.device.type, enabled=False):
            measured = (sensors[:, :, :, :1] * sensors[:, :, :, :1]).sum(2, keepdim=True)
            local = shaped("anchored", 3, 2) * 0.5 + self.beside
            anchored = ((sensors @ self.to_anchors).unsqueeze(-2) * local.unsqueeze(2)).sum(3) @ self.from_anchors
            anchors = measured @ (self.to_anchors @ self.from_anchors)
            free = (shaped("axes", 3, 2) * 0.5 + self.standing) / (1 + anchors) + anchored
            # Soft inpainting: a measured segment is its sensor's orientation, turned a little in its own axes.
            x, y, z = sensors.split(1, -2)
            about_x, about_y, about_z = (shaped("correction", 1, 3) * 0.25).split(1, -2)
            own = torch.cat([x + about_z * y - about_y * z, y + about_x * z - about_z * x], -2)
            axes = geo.from_two_axes(*(free * (1 - measured @ self.to_joints) + own @ self.to_joints).unbind(-2))
        size = height / DEFAULT_HEIGHT
        return Estimate(
            axes,
            shaped("spin", 3),
            shaped("velocity", 3) * size[:, None, None],
            raw["clearance"][..., 0] * 0.1 * size,
            raw["contacts"] * 2,
            raw["climbing"][..., 0] * 2 - 3,
            (raw["spread"].unsqueeze(-2) - 2).clamp(max=1).exp() + 0.005,
            raw["radius"] - 3,
            heading_from_world,
        )
