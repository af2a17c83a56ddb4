"""A frame's points as two small images, seen along the line of sight. Nothing here is learnt, so it is cheap to train.

Range and Doppler are far more exact than the angles, and they show the phase of a gait. So one image is over range and
Doppler, and says where each cell's points lie; the other is over height and width, and serves devices without Doppler.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nocam.body.skeleton import DEFAULT_HEIGHT

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

CHANNELS, TRAIL, FRAME_FEATURES = 4, 4, 25
_RANGES, _SPEEDS, _HEIGHTS, _WIDTHS = 17, 11, 9, 7
PIXELS = CHANNELS * (_RANGES * _SPEEDS + _HEIGHTS * _WIDTHS)
_CHEST = 1.2


@dataclass(frozen=True)
class Features:
    images: Float[Tensor, "time batch pixel"]
    frame: Float[Tensor, "time batch feature"]
    points: Float[Tensor, "time batch point channel"]
    sight: Float[Tensor, "time batch 1 2"]
    """The cosine and sine of the turn that takes -Z to the line of sight."""
    middle: Float[Tensor, "time batch 1 3"]
    """Of the cloud, on the floor: from the anchor, before that turn."""
    trail: Float[Tensor, "batch 4"]
    """The last anchor and middle, from which the next frame's travel follows."""


def describe(
    points: Float[Tensor, "5 time batch point"], mask: Bool[Tensor, "time batch point"],
    scene: Float[Tensor, "time batch 7"], trail: Float[Tensor, "batch 4"],
) -> Features:  # fmt: skip
    x, y, z, doppler, intensity = torch.where(mask, points, 0).unbind(0)
    anchor_x, anchor_z, height, height_known, interval, stature, mirrored = scene.split(1, -1)
    away, drop = (anchor_x * anchor_x + anchor_z * anchor_z + 1e-9).sqrt(), height - _CHEST
    cos, sin, reach = -anchor_z / away, -anchor_x / away, (away * away + drop * drop).sqrt()
    depth, x, y = (x * x + y * y + z * z).sqrt() - reach, cos * x - sin * z, y + drop

    has_doppler, has_intensity = doppler.abs() < 1e3, (intensity > 0) & (intensity < 1e30)
    doppler, level = torch.where(has_doppler, doppler, 0).clamp(-3, 3), torch.where(has_intensity, intensity, 1).log()
    there, loud = mask.float(), has_intensity.float()
    count, dopplers, levels = (flag.sum(-1, keepdim=True) for flag in (there, there * has_doppler, loud))
    # Only the ratios within a frame count, so that no device's scale does.
    level = (level - level.sum(-1, keepdim=True) / levels.clamp(min=1)).clamp(-4, 4) * loud

    values, weight = torch.stack([x, y, depth, doppler]), there * (level * 0.5).exp()
    aside, behind = (values[::2] - _mean(values[::2], weight)).unbind(0)
    weight = weight / (1 + 4 * aside * aside + 16 * behind * behind)  # ghosts count for little
    means = _mean(values, weight)
    centred = values - means
    (mean_x, mean_y, mean_depth, mean_doppler), (x, _, depth, relative) = means.unbind(0), centred.unbind(0)
    spreads = _mean(centred.abs(), weight)[..., 0].permute(1, 2, 0) * points.new_tensor([8, 6, 15, 3]) - 1

    # The anchor's travel is all that shows of someone's way across the beam.
    trails = torch.cat([trail.unsqueeze(0), torch.cat([anchor_x, anchor_z, mean_x, mean_depth], -1)])
    going, told = (interval > 0).float(), (stature > 0).float()
    step_x, step_z, sway, recede = ((trails[1:] - trails[:-1]) * (going / interval.clamp(min=0.02))).split(1, -1)
    across, nearer = cos * step_x - sin * step_z, sin * step_x + cos * step_z
    frame = [
        sin * 2, away - 2.5, drop, drop / reach * 3, 1 - height_known, (interval.clamp(0.02, 0.5) * 10).log() * going,
        1 - going, told, told * (stature - DEFAULT_HEIGHT) * 8, mirrored, (count + 1).log() - 3,
        1 - torch.cat([dopplers, levels], -1) / count.clamp(min=1), mean_x * 4, mean_y * 3, mean_depth * 4,
        mean_doppler * 2, torch.cat([across, nearer, (across + sway) * 0.7, recede - nearer], -1).clamp(-3, 3), spreads,
    ]  # fmt: skip

    kind = torch.bfloat16 if torch.is_autocast_enabled(points.device.type) else torch.float32
    places = _channels(kind, there, _squashed(x, 0.5, 4), _squashed(y, 1.5, 4), level * 0.7)
    speeds = _channels(kind, there, _squashed(depth, 0.4, 2.5), relative, relative.abs() * 1.5 - 0.5)
    images = [
        _image(_squashed(depth, 0.6, 14), _RANGES, _squashed(doppler, 2.5, 9.5), _SPEEDS, places),
        _image(y * 3.5 + 0.5, _HEIGHTS, _squashed(x, 1, 7), _WIDTHS, speeds),
    ]
    sight, middle = torch.cat([cos, sin], -1), torch.cat([mean_x, mean_x * 0, -mean_depth], -1)
    return Features(
        torch.cat(images, -1), torch.cat(frame, -1), places.transpose(2, 3), sight.unsqueeze(2), middle.unsqueeze(2),
        trails[-1],
    )  # fmt: skip


def merged(values: Tensor, axis: int = 0) -> Tensor:
    """An axis joined with the next. Only the first may vary in size, so this exports as one node; `flatten` as five."""
    sizes = [int(size) for size in values.shape]
    sizes[axis : axis + 2] = [sizes[axis] * sizes[axis + 1]]
    return values.reshape(-1, *sizes[1:])


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    """Zero for a frame without points."""
    return (values * weight).sum(-1, keepdim=True) / (weight.sum(-1, keepdim=True) + 0.1)


def _squashed(values: Tensor, knee: float, most: float) -> Tensor:
    """Fine near zero, and half of `most` at the knee."""
    return values * most / (values.abs() + knee)


def _channels(kind: torch.dtype, there: Tensor, *values: Tensor) -> Float[Tensor, "time batch channel point"]:
    there = there.to(kind)
    return torch.stack([there, *(value.to(kind) for value in values)], 2) * there.unsqueeze(2)


def _image(column: Tensor, columns: int, row: Tensor, rows: int, channels: Tensor) -> Float[Tensor, "time batch pixel"]:
    """Each point is shared between the four nearest cells. Sums are divided by the root of their cell's count."""

    def shares(place: Tensor, cells: int) -> Float[Tensor, "time batch cell point"]:
        half = (cells - 1) / 2
        centres = channels.new_tensor([[cell - half] for cell in range(cells)])
        return (1 - (place.clamp(-half, half).to(channels.dtype).unsqueeze(2) - centres).abs_()).relu_()

    by_row = merged(channels.unsqueeze(3) * shares(row, rows).unsqueeze(2), 2)
    sums = (by_row @ shares(column, columns).transpose(2, 3)).reshape(-1, int(row.shape[1]), CHANNELS, rows * columns)
    return merged(sums / (sums[:, :, :1] + 0.5).sqrt(), 2)
