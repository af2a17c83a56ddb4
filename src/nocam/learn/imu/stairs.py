"""Level walking turned into walking up and down, of which the corpus has little."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nocam.body import rotations as rot
from nocam.body.contacts import LOWEST_STEP, rise_in_a_second
from nocam.body.skeleton import FOLLOWS, joints
from nocam.learn.corpus import FPS, Windows

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_HIPS, _KNEES, _ANKLES, _TOES = (joints(name) for name in ("hip", "knee", "ankle", "foot"))
_WALKING, _RISING = (0.3, 1.7), (0.12, 0.4)  # m/s
_STEEPEST, _UPRIGHT = 0.6, 0.44
_PELVIS_SECONDS = 0.15


def on_stairs(windows: Windows, allowed: Bool[np.ndarray, " window"], rng: np.random.Generator) -> Windows:
    """Put a flight, up or down, in the way of those of the `allowed` windows in which someone walks."""
    path = windows.positions[:, :, 0] * (1 - rot.Y)
    way = path[:, -1] - path[:, 0]
    distance = np.linalg.norm(way, axis=-1)
    speed = distance * FPS / path.shape[1]
    legs = windows.positions[:, :, 0, 1] - windows.positions[:, :, _TOES, 1].min(-1)
    upright = legs.min(1) > _UPRIGHT * windows.height
    chosen = allowed & upright & (speed > _WALKING[0]) & (speed < _WALKING[1]) & ~windows.climbing.any(1)
    if not (count := chosen.sum()):
        return windows
    positions, world, climbing = windows.positions.copy(), windows.world.copy(), windows.climbing.copy()
    walked, distance = positions[chosen], distance[chosen, None, None]
    along = np.einsum("wtfx,wx->wtf", walked[:, :, _TOES] - path[chosen, :1, None], way[chosen]) / distance
    slope = np.minimum(rng.uniform(*_RISING, count) / speed[chosen], _STEEPEST) * rng.choice([-1, 1], count)
    start = rng.uniform(-0.6, 0.6, (count, 1, 1)) * distance
    end = np.maximum(start, 0) + rng.uniform(0.4, 1.6, (count, 1, 1)) * distance
    feet = gaussian_filter1d(slope[:, None, None] * along.clip(start, end), 2, 1, mode="nearest")

    # The pelvis stays within reach of the lower foot.
    pelvis = _smooth(feet.min(-1) - 0.15 * np.ptp(feet, axis=-1))
    walked[..., 1] += pelvis[..., None]
    thighs, shanks = _reach(walked, world[chosen], (feet - pelvis[..., None]).astype(np.float32))
    for turned, turn in (_HIPS, thighs), (_KNEES, shanks):
        at = np.ix_(chosen, np.arange(world.shape[1]), FOLLOWS[turned])
        world[at] = rot.multiply(turn, world[at])
    positions[chosen], climbing[chosen] = walked, np.abs(rise_in_a_second(pelvis, FPS)) > LOWEST_STEP
    return replace(windows, world=world, positions=positions, climbing=climbing)


def _smooth(heights: Float[np.ndarray, "window time"]) -> Float[np.ndarray, "window time"]:
    """With the slope kept at both ends."""
    width = _PELVIS_SECONDS * FPS
    margin = int(4 * width) + 1
    padded = np.pad(heights, [(0, 0), (margin, margin)], mode="reflect", reflect_type="odd")
    return gaussian_filter1d(padded, width)[:, margin:-margin]


def _reach(
    positions: Float[np.ndarray, "window time 24 3"],
    world: Float[np.ndarray, "window time moving 4"],
    lift: Float[np.ndarray, "window time 2"],
) -> tuple[np.ndarray, np.ndarray]:
    """Raise each foot in `positions` by bending its leg. Returns the turns, in the world, of thighs and shanks."""
    hips, knees, ankles = (positions[:, :, each] for each in (_HIPS, _KNEES, _ANKLES))
    thigh, shank, wanted = knees - hips, ankles - knees, ankles - hips + lift[..., None] * rot.Y
    hinge = rot.rotate(world[:, :, FOLLOWS[_HIPS]], rot.X)
    flexion = np.arctan2(rot.dot(np.cross(thigh, shank), hinge), rot.dot(thigh, shank))
    squares, twice = (
        rot.dot(thigh, thigh) + rot.dot(shank, shank),
        2 * np.sqrt(rot.dot(thigh, thigh) * rot.dot(shank, shank)),
    )

    def needed(leg: np.ndarray) -> np.ndarray:
        """The knee's flexion for a leg of this length, eased so that a leg out of reach doesn't snap straight."""
        slack = 1 - (rot.dot(leg, leg) - squares) / twice
        return np.arccos(np.maximum(1 - (slack + np.sqrt(slack**2 + 1e-3)) / 2, -0.9))

    more = np.maximum(needed(wanted) - needed(ankles - hips), -np.maximum(flexion, 0))
    bend = rot.from_rotvec(hinge * more)
    swing = rot.shortest_arc(thigh + rot.rotate(bend, shank), wanted)
    lower = rot.multiply(swing, bend)
    positions[:, :, _KNEES] = hips + rot.rotate(swing, thigh)
    positions[:, :, _ANKLES] = positions[:, :, _KNEES] + rot.rotate(lower, shank)
    positions[:, :, _TOES] += positions[:, :, _ANKLES] - ankles
    return swing, lower
