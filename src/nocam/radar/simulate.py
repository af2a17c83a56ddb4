"""Point clouds from a motion: moving limbs reflect, with the errors of a small TI radar.

There is no occlusion and no furniture. The constants describe the IWR1443 in MARS's training set.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import bracket, even_times
from nocam.body.keypoint_shape import SPOTS, limb_lengths
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.errors import NocamError
from nocam.radar.axes import LEVEL, USUAL_HEIGHT, check_mounting, world_from_radar
from nocam.radar.beams import from_beams, to_beams
from nocam.radar.recording import Mounting, RadarRecording

if TYPE_CHECKING:
    from jaxtyping import Float

USUAL_MOUNTING = Mounting(USUAL_HEIGHT)
_DISTANCES = (0.5, 20.0)
_MOST_POINTS, _HALF_SPEED = 62, 0.1
"""Points a frame, and the mean speed of the body in m/s that gives half as many."""
_BIAS, _SCATTER = np.array([[0], [0.08], [-0.04]]), np.array([[0.045], [0.09], [0.055]])
"""Of the two sines, and of the range in metres. The skin is nearer than the bone."""
_DOPPLER_STEP, _DOPPLER_SCATTER = 0.356, 0.4
_WILD_SHARE, _GHOST_SHARE = 0.06, 0.03
_FIELD_OF_VIEW = np.radians(70)
_BLOCK = 1024


def facing_radar(motion: Motion, distance: float = 2.0, pan: float = 0.0) -> Motion:
    """The motion turned and moved so that, on average, it faces the radar from `distance` metres straight ahead."""
    if not _DISTANCES[0] <= distance <= _DISTANCES[1]:
        raise NocamError(f"The distance is {distance:g}. Expected metres, from {_DISTANCES[0]} to {_DISTANCES[1]:g}.")
    heading = np.angle(np.exp(1j * rot.heading(motion.rotations[:, 0])).mean())
    turn, root = rot.about(rot.Y, pan - heading), motion.positions[:, 0]
    rotations = motion.rotations.copy()
    rotations[:, 0] = rot.multiply(turn, rotations[:, 0])
    root = rot.rotate(turn, root - root.mean(0) * (1 - rot.Y)) + rot.rotate(rot.about(rot.Y, pan), -distance * rot.Z)
    return Motion.from_rotations(
        motion.skeleton, motion.time, rotations, root.astype(np.float32), present=motion.present
    )


def simulate_radar(
    motion: Motion,
    rate: float = 10.0,
    mounting: Mounting = USUAL_MOUNTING,
    distance: float | None = 2.0,
    seed: int = 0,
) -> RadarRecording:
    """What a radar would see of `facing_radar(motion, distance)`; with None, of the motion where it is."""
    if len(motion) < 2:
        raise NocamError("The motion has one frame, and a radar sees only what moves. Give a longer motion.")
    height = USUAL_HEIGHT if mounting.height is None else mounting.height
    mounting = check_mounting(replace(mounting, height=height))
    if distance is not None:
        motion = facing_radar(motion, distance, mounting.pan)
    time = even_times(motion.time[0], motion.time[-1], rate)
    before, after, weight = bracket(motion.time, time)
    # In the radar's frame, with its axes named as the world's.
    known = (keypoints_of(motion.positions) - height * rot.Y) @ world_from_radar(mounting.tilt, mounting.pan) @ LEVEL.T
    place, velocity = (
        series[before] + weight[:, None, None] * (series[after] - series[before])
        for series in (known, np.gradient(known, axis=0) * motion.fps)
    )
    if motion.present is not None:
        velocity *= (motion.present[before] & motion.present[after])[:, None, None]
    rng = np.random.default_rng(seed)
    blocks = [_echoes(place[at : at + _BLOCK], velocity[at : at + _BLOCK], rng) for at in range(0, len(time), _BLOCK)]
    points, counts = map(np.concatenate, zip(*blocks, strict=True))
    return RadarRecording("simulated radar", time, points, np.concatenate([[0], np.cumsum(counts)]), mounting)


def _echoes(
    keypoints: Float[np.ndarray, "time 17 3"], velocity: Float[np.ndarray, "time 17 3"], rng: np.random.Generator
) -> tuple[Float[np.ndarray, "point 5"], np.ndarray]:
    """Points in the radar's axes, and how many each frame has."""
    spots, velocity = SPOTS @ keypoints, SPOTS @ velocity
    towards = rot.normalise(spots)
    speed = np.linalg.norm(velocity, axis=-1) * (-towards[..., 2] > np.cos(_FIELD_OF_VIEW))
    lengths = np.tile(limb_lengths(keypoints), len(SPOTS) // 16)
    brightness = np.minimum(speed, 1) * np.sqrt(lengths) * towards[..., 2] ** 8 + 1e-12
    effort = speed.mean(1, keepdims=True)
    counts = rng.poisson(_MOST_POINTS * effort / (effort + _HALF_SPEED) * brightness / brightness.sum(1, keepdims=True))
    frame, spot = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(SPOTS))

    beams = to_beams(spots[frame, spot].T) + _BIAS + _SCATTER * rng.standard_normal((3, len(frame)))
    wild, ghost = rng.random((2, len(frame))) < [[_WILD_SHARE], [_GHOST_SHARE]]
    beams[1, wild] = rng.uniform(-0.8, 0.8, wild.sum())
    beams[0, ghost] = rng.uniform(-0.8, 0.8, ghost.sum())
    beams[2] = np.abs(beams[2] + ghost * rng.uniform(0.3, 1.5, len(frame)))  # by way of a wall
    doppler = rot.dot(velocity, towards)[frame, spot, 0] + rng.normal(0, _DOPPLER_SCATTER, len(frame))
    intensity = 5 + rng.lognormal(2.9, 1.1, len(frame)) / (1 + 3 * (wild | ghost))
    points = np.column_stack([from_beams(beams).T @ LEVEL, np.rint(doppler / _DOPPLER_STEP) * _DOPPLER_STEP, intensity])
    return points.astype(np.float32), counts.sum(1)
