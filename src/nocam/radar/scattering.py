"""What a radar detects of a body: scatterers add up in a map of range and Doppler, and each bright cell is a point.

Places are in the radar's own frame, with its axes named as the world's: it looks along -Z.
"""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoint_shape import KEYPOINTS, TO_LIMBS, named
from nocam.radar.beams import from_beams, to_beams
from nocam.radar.devices import Device

if TYPE_CHECKING:
    from jaxtyping import Float, Int

# The keypoint at a limb's end; how far along the limb its scatterers lie; their strength; the limb's radius.
_BODY = (
    ("spine", (0.1, 0.7), 1.6, 0.11), ("thorax", (0.2, 0.7), 1.6, 0.11), ("head", (0.2, 1.1), 1.0, 0.08),
    ("hip", (1.2,), 1.0, 0.08), ("knee", (0.3, 0.65, 1.0), 1.0, 0.07), ("ankle", (0.35, 0.75, 1.15), 0.8, 0.05),
    ("shoulder", (0.9,), 1.0, 0.06), ("elbow", (0.4, 0.9), 0.9, 0.045), ("wrist", (0.4, 0.9, 1.35), 0.8, 0.035),
)  # fmt: skip
_END, _ALONG, _STRENGTH, _RADIUS = np.array(
    [(end, along, *rest) for name, places, *rest in _BODY for end in named(name) for along in places], np.float32
).T
_AXES = TO_LIMBS[_END.astype(int) - 1]
_PLACES = np.eye(KEYPOINTS, dtype=np.float32)[_END.astype(int)] + (_ALONG[:, None] - 1) * _AXES
_BLOCKERS = np.flatnonzero(np.isin(_END, named("spine", "thorax")) | (np.isin(_END, named("knee")) & (_ALONG > 0.5)))
_SHADOW, _END_ON = 0.15, 0.4
"""What is left of the echo of a hidden part, and of a limb that points at the radar."""
_RANGES = np.arange(-28, 28, dtype=np.float32)
_SPEEDS = np.arange(-8, 8, dtype=np.float32)
_FINEST_CELL = 0.3
"""Finer Doppler steps are not given cells of their own; they report their cell's mean speed."""
_THRESHOLD, _FALL_OFF, _NEAREST = 5.0, 1.5, 0.3
_STEADYING = 0.2
"""The power of an echo's strength by which its angles grow more exact."""
_HANN = 0.7
"""A Hann window's main lobe is close to exp(-0.7 x²), in cells."""


def detect(
    keypoints: Float[np.ndarray, "frame 17 3"], velocity: Float[np.ndarray, "frame 17 3"], device: Device,
    rng: np.random.Generator,
) -> tuple[Int[np.ndarray, " point"], Float[np.ndarray, "5 point"]]:  # fmt: skip
    """Each point's frame, in ascending order; and its X, Y, Z, Doppler and intensity."""
    each = np.ones(len(keypoints), np.float32)
    device = Device(*(each * np.float32(getattr(device, field.name)) for field in fields(device)))
    frame, cells = _cells(*_scatterers(keypoints, velocity, device, rng), device, rng)
    parts = (frame, cells), _ghosts(frame, cells, device, rng), _false_alarms(device, rng)
    frame, cells = (np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True))

    order = np.argsort(frame + rng.random(len(frame)))
    frame = frame[order]
    kept = rank_in_frame(frame) < np.take(device.most_points, frame)
    frame, (across, up, distance, doppler, intensity) = frame[kept], cells[:, order[kept]]
    # Echoes interfere, differently in each cell, so that now and then a point lies far from where it should.
    noise = rng.standard_normal((3, len(frame)), np.float32)
    noise[2] += rng.standard_normal(len(keypoints), np.float32)[frame]  # and some frames are worse throughout
    noise = noise[:2] * np.exp(0.6 * noise[2]) * (_THRESHOLD / intensity) ** _STEADYING
    across = _rounded(across + np.take(device.azimuth_noise, frame) * noise[0], np.take(device.sine_step, frame))
    up += np.take(device.elevation_noise, frame) * noise[1] + np.take(device.elevation_bias, frame)
    beams = np.stack([across, up, distance])
    beams[:2] = (beams[:2] + 1) % 2 - 1  # phases wrap
    return frame, np.vstack([from_beams(beams), _rounded(doppler, np.take(device.doppler_step, frame)), intensity])


def rank_in_frame(frame: Int[np.ndarray, " point"]) -> Int[np.ndarray, " point"]:
    counts = np.bincount(frame)
    return np.arange(len(frame)) - (np.cumsum(counts) - counts)[frame]


def _rounded(values: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.rint(values / step) * step


def _column(setting: float | np.ndarray) -> Float[np.ndarray, "frame 1"]:
    return np.reshape(setting, (-1, 1))


def _scatterers(
    keypoints: np.ndarray, velocity: np.ndarray, device: Device, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "3 frame scatterer"], Float[np.ndarray, "frame scatterer"], np.ndarray]:
    """Their beams, their speeds along the beam, and their mean strengths."""
    places, axes, velocity = (
        np.ascontiguousarray(np.moveaxis(given, -1, 0), np.float32) @ weights.T
        for given, weights in ((keypoints, _PLACES), (keypoints, _AXES), (velocity, _PLACES))
    )
    across, up, distance = beams = to_beams(places)
    towards = places / distance
    along = (axes * towards).sum(0) ** 2 / ((axes * axes).sum(0) + 1e-9)
    aside = sum((sine[:, None] - sine[:, _BLOCKERS, None]) ** 2 for sine in (across, up))
    aside *= (distance[:, _BLOCKERS] / (1.4 * _RADIUS[_BLOCKERS]))[..., None] ** 2
    hidden = ((aside < 1) & (distance[:, None] > (distance + _RADIUS)[:, _BLOCKERS, None])).any(1)
    antenna = np.exp(-((across / _column(device.azimuth_beam)) ** 2) - (up / _column(device.elevation_beam)) ** 2)
    strength = _column(device.gain) * _STRENGTH * antenna * (1 - (1 - _END_ON) * along) * (2 / distance) ** _FALL_OFF
    strength *= np.where(hidden, np.float32(_SHADOW), 1) * (towards[2] < -0.3) * (distance > _NEAREST)

    luck = rng.standard_normal((5, *distance.shape), np.float32)
    speed = (velocity * towards).sum(0) + luck[3] * _column(device.flutter) * np.sqrt((velocity * velocity).sum(0))
    glint = _column(device.glint) * np.exp(luck[4])
    beams[0] += luck[0] * (0.6 * _RADIUS / distance + _column(device.azimuth_noise) * glint)
    beams[1] += luck[1] * (0.6 * _RADIUS / distance + _column(device.elevation_noise) * glint)
    beams[2] += _RADIUS * (0.3 * luck[2] - 1) + _column(device.range_bias)  # the skin is nearer than the bone
    return beams, speed, strength


def _cells(
    beams: np.ndarray, speed: np.ndarray, strength: np.ndarray, device: Device, rng: np.random.Generator
) -> tuple[Int[np.ndarray, " point"], Float[np.ndarray, "5 point"]]:
    """The cells above the threshold: their frames; and their beams, Doppler and strength."""
    step, cell = _column(device.range_step), np.maximum(_column(device.doppler_step), _FINEST_CELL)
    middle = np.rint((beams[2].min(1, keepdims=True) + beams[2].max(1, keepdims=True)) / (2 * step))
    blur = 1.414 * _column(device.range_blur)[..., None]
    in_range = _lobe(((beams[2] / step - middle)[:, None] - _RANGES[:, None]) / blur)
    bins = (speed / cell + 8.5) % len(_SPEEDS) - 8.5  # too fast, and the speed wraps
    # Clutter removal takes away each cell's mean. Little is left of a slow part, and nothing of a still one.
    in_speed = _lobe(_HANN**0.5 * (bins[:, None] - _SPEEDS[:, None]))
    in_speed -= _lobe(_HANN**0.5 * _SPEEDS[:, None]) * np.sinc(bins[:, None])

    echo = strength[:, None] * rng.standard_normal((len(strength), 2, strength.shape[1]), np.float32)
    summed = (echo[:, :, None] * in_speed[:, None]).reshape(len(echo), -1, echo.shape[-1]) @ in_range.swapaxes(1, 2)
    real, imaginary = np.moveaxis(summed.reshape(len(echo), 2, len(_SPEEDS), -1), 1, 0)
    level = np.sqrt(real * real + imaginary * imaginary)
    bright = level > _THRESHOLD + _column(device.masking)[..., None] * level.mean(-1, keepdims=True)
    frame, row, column = np.unravel_index(np.flatnonzero(bright), bright.shape)
    # Where there are far more than the device reports, most need no angles.
    share = 1.15 * np.asarray(device.most_points) / np.maximum(np.bincount(frame, minlength=len(echo)), 1)
    some = rng.random(len(frame)) < share[frame]
    frame, row, column = frame[some], row[some], column[some]

    # The antennas can't part the scatterers in a cell. They see one between them, mostly the strongest.
    power = (echo * echo).sum(1)[frame] * (in_speed[frame, row] * in_range[frame, column]) ** 2
    total, *sums = np.einsum("ps,pcs->cp", power, np.stack([np.ones_like(bins), *beams[:2], bins], 1)[frame])
    across, up, mean_bin = sums / total
    is_fine = np.take(device.doppler_step, frame) < _FINEST_CELL
    doppler = np.where(is_fine, mean_bin, _SPEEDS[row]) * cell[frame, 0]
    distance = (middle[frame, 0] + _RANGES[column]) * step[frame, 0]
    return frame, np.stack([across, up, distance, doppler, level[frame, row, column]])


def _lobe(offset: np.ndarray) -> np.ndarray:
    """Cut off well above the denormal numbers, which are slow."""
    return np.exp(-np.minimum(offset * offset, 14))


def _ghosts(
    frame: np.ndarray, cells: np.ndarray, device: Device, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Bright cells again, weaker, farther and from another direction."""
    low, high = [[-0.9], [-0.7], [0.45]], [[0.9], [0.7], [1.5]]
    detour = rng.uniform(low, high, (3, np.size(device.gain))).astype(np.float32)
    level = cells[4] * (np.asarray(device.multipath) * rng.standard_exponential(detour.shape[1], np.float32))[frame]
    seen = level > _THRESHOLD
    return frame[seen], np.vstack([cells[:3, seen] + detour[:, frame[seen]], cells[3, seen], level[seen]])


def _false_alarms(device: Device, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    frame = np.repeat(np.arange(np.size(device.gain)), rng.poisson(device.false_alarms))
    low, high = [-0.8, -0.5, 0.5, -1, _THRESHOLD], [0.8, 0.5, 7, 1, 2 * _THRESHOLD]
    return frame, rng.uniform(low, high, (len(frame), 5)).astype(np.float32).T
