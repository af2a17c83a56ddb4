"""Point clouds from a motion, as a TI radar with clutter removal would report them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.body.timing import bracket, even_times
from nocam.errors import NocamError
from nocam.radar.axes import LEVEL, USUAL_HEIGHT, check_mounting, turned, world_from_radar
from nocam.radar.devices import Device, device_named
from nocam.radar.kinect import as_kinect
from nocam.radar.recording import Mounting, RadarRecording
from nocam.radar.scattering import detect

USUAL_MOUNTING = Mounting(USUAL_HEIGHT)
_DISTANCES = (0.5, 20.0)
_BLOCK = 256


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
    device: Device | str = "iwr1443",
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
    known = (
        (as_kinect(keypoints_of(motion.positions)) - height * rot.Y)
        @ world_from_radar(mounting.tilt, mounting.pan)
        @ LEVEL.T
    )
    place, velocity = (
        series[before] + weight[:, None, None] * (series[after] - series[before])
        for series in (known, np.gradient(known, axis=0) * motion.fps)
    )
    if motion.present is not None:
        velocity *= (motion.present[before] & motion.present[after])[:, None, None]
    rng, device = np.random.default_rng(seed), device_named(device) if isinstance(device, str) else device
    frames, clouds = [], []
    for at in range(0, len(time), _BLOCK):
        frame, points = detect(place[at : at + _BLOCK], velocity[at : at + _BLOCK], device, rng)
        frames.append(at + frame)
        clouds.append(turned(points.T, LEVEL.T))
    starts = np.searchsorted(np.concatenate(frames), np.arange(len(time) + 1))
    return RadarRecording("simulated radar", time, np.concatenate(clouds), starts, mounting)
