"""DiffusionPoser's five losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from nocam.imu.recording import TICK
from nocam.imu.window import Layout, Parts
from nocam.learn.imu import geometry as geo
from nocam.learn.recipe import Batch

if TYPE_CHECKING:
    from jaxtyping import Float

# The losses are summed, so their units are their weights: metres and metres a second that count as 1.
_POSITION_UNIT, _TRAVEL_UNIT, _SLIDE_UNIT = 0.1, 1.0, 1.0


class WindowLosses(nn.Module):
    centre: Tensor
    scale: Tensor
    foot_points: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        for name in ("centre", "scale", "foot_points"):
            self.register_buffer(name, torch.tensor(getattr(layout, name)), persistent=False)

    def forward(self, predicted: Float[Tensor, "batch frame feature"], batch: Batch) -> dict[str, Tensor]:
        with torch.autocast(predicted.device.type, enabled=False):
            clean, levers = batch["clean"], batch["levers"]
            error = predicted - clean
            turning = torch.cat(self.layout.unpack(error.diff(dim=1))[:2], -1)
            ours, truth = (self.layout.unpack(frames * self.scale + self.centre) for frames in (predicted, clean))
            joints = _positions(ours, levers)
            slide = joints.index_select(-1, self.foot_points)[:, :, ::2].diff(dim=1) + ours.step[:, 1:, :, None]
            planted = truth.contacts[:, 1:] * truth.contacts[:, :-1]
            return {
                "features": error.square().mean(),
                "turning": turning.square().mean(),
                "position": mse_loss(joints, _positions(truth, levers)) / _POSITION_UNIT**2,
                "travel": (ours.step - truth.step).cumsum(1).square().mean() / _TRAVEL_UNIT**2,
                "slide": (slide.square() * planted[:, :, None]).mean() / (_SLIDE_UNIT * TICK) ** 2,
            }


def _positions(parts: Parts, levers: Float[Tensor, "batch 3*segment joint"]) -> Float[Tensor, "batch frame 3 joint"]:
    """Relative to the root."""
    axes = geo.from_two_axes(parts.x_axes, parts.y_axes)
    return (axes.flatten(-2).flatten(1, 2) @ levers).unflatten(1, (-1, 3))
