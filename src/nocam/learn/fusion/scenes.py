"""Half a minute of somebody in a room: what the IMU tracker makes of it, what a radar sees, and the truth."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from dataclasses import replace
from math import radians

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import chain, resample, retarget
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.fusion.anchor import Anchor
from nocam.fusion.echoes import echoes_about
from nocam.fusion.history import History
from nocam.fusion.movement import facing, on_floor
from nocam.fusion.simulate import in_the_room
from nocam.imu.faults import TYPICAL
from nocam.imu.look_ahead import file_estimator
from nocam.imu.models import ImuModel
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.learn.corpus import FPS
from nocam.learn.imu.data import random_sites
from nocam.learn.recipe import Arrays
from nocam.radar.axes import USUAL_HEIGHT, turned, world_from_radar
from nocam.radar.devices import DEVICES, Device
from nocam.radar.recording import Mounting
from nocam.radar.simulate import simulate_radar

SECONDS = 30
_LONGEST_EXCERPT = 6.0
_LATE, _LATE_SPREAD = 0.012, 0.02
"""Seconds by which the points are older than the pose that they are matched with. The IMU tracker lags a little."""
_BOARDS = {
    "range_step": 0.2, "gain": 0.6, "masking": 0.25, "range_blur": 0.15, "azimuth_beam": 0.2, "elevation_beam": 0.25,
    "azimuth_noise": 0.4, "elevation_noise": 0.4, "flutter": 0.3, "multipath": 0.5,
}  # fmt: skip
"""How much boards and rooms differ, as standard deviations of the logarithm."""


class Scenes:
    def __init__(self, motions: Sequence[Motion], imu_model: ImuModel) -> None:
        self._motions, self._model = motions, imu_model
        seconds = np.array([len(motion) / motion.fps for motion in motions])
        travel = [np.abs(np.diff(on_floor(motion.positions[::10, 0]))).sum() for motion in motions]
        odds = np.sqrt(seconds) * (1 + 3 * np.minimum(travel / seconds, 1))
        self._odds = odds / odds.sum()

    def draw(self, rng: np.random.Generator) -> Arrays:
        """The network's inputs at each radar frame, with `true_wxyz` and `true_place`."""
        distance = rng.uniform(2.2, 4.2)
        centre = -cmath.rect(distance, rng.uniform(-0.3, 0.3))
        truth = in_the_room(self._motion(rng), centre, distance * rng.uniform(0.3, 0.5), rng.uniform(-np.pi, np.pi))
        true, worn = _history(truth), _history(self._tracked(truth, rng))

        height = USUAL_HEIGHT if rng.random() < 0.3 else rng.uniform(0.6, 2.4)
        mounting = Mounting(height, np.arctan2(height - USUAL_HEIGHT, distance) * rng.uniform(0.4, 1.2))
        rate = rng.choice([8, 10, 10, 12, 15, 20])
        radar = simulate_radar(truth, rate, mounting, None, int(rng.integers(1 << 31)), _board(rng))
        # The mounting is only roughly known.
        points = turned(radar.points, world_from_radar(mounting.tilt + rng.normal(0, radians(1.5))))
        height += rng.normal(0, 0.05)
        points[:, 3:] = np.where(rng.random(2) < (0.04, 0.1), np.nan, points[:, 3:])

        time = radar.time + rng.normal(_LATE, _LATE_SPREAD)
        now = true.at(time)
        centres = now.keypoints.mean(1) - height * rot.Y + rng.normal(0, 0.08, (len(time), 3))
        clouds = np.split(points, radar.starts[1:-1])
        echoes = [echoes_about(tuple(one), cloud) for one, cloud in zip(centres.tolist(), clouds, strict=True)]
        heading = np.angle(facing(now.keypoints, worn.keypoints(time)).sum()) + rng.normal(0, radians(4))
        turn = np.full(len(time), cmath.rect(1, heading))
        inputs = Anchor(echoes[0].middle).inputs(worn, time, turn, echoes, height)
        return inputs | {"true_wxyz": rot.normalise(now.wxyz), "true_place": now.keypoints[:, 0]}

    def _motion(self, rng: np.random.Generator) -> Motion:
        parts: list[Motion] = []
        while sum(len(part) / part.fps + 1 for part in parts) < SECONDS + 1:
            motion = self._motions[rng.choice(len(self._odds), p=self._odds)]
            frames = round(_LONGEST_EXCERPT * motion.fps)
            start = rng.integers(max(len(motion) - frames, 0) + 1)
            parts.append(motion.cut(slice(start, start + frames)))
        own = parts[0].skeleton
        skeleton = Skeleton.from_offsets(own.offsets * rng.uniform(1.55, 1.95) / own.height)
        return chain([retarget(resample(parts[0], FPS), skeleton), *parts[1:]]).cut(slice(SECONDS * FPS))

    def _tracked(self, truth: Motion, rng: np.random.Generator) -> Motion:
        faults = replace(TYPICAL.scaled(rng.uniform(0.3, 1.7)), placement=1, heading=radians(rng.uniform(1, 8)))
        frames = simulate_imu(truth, _sites(rng), faults, seed=int(rng.integers(1 << 31)))
        live = rng.random() < 0.5
        return file_estimator(Skeleton.from_height(truth.skeleton.height), self._model, causal=live).track(frames)


def _history(motion: Motion) -> History:
    history = History(motion.skeleton)
    motion = replace(motion, sensors=np.ones((len(motion), len(SITES)), bool)) if motion.sensors is None else motion
    history.extend(motion, rot.continuous(motion.world_rotations))
    return history


def _sites(rng: np.random.Generator) -> list[str]:
    """Mostly a few, of the usual ones: there the radar has the most to add."""
    kind = rng.random()
    if kind < 0.25:
        return np.array(SITES)[random_sites(rng, 1)[0]].tolist()
    if kind < 0.45:
        return rng.choice(SITES, rng.integers(1, 4), replace=False).tolist()
    if kind < 0.7:
        return rng.choice(SIX_SITES, rng.choice([1, 1, 2, 3]), replace=False).tolist()
    pair = rng.choice(["wrist", "wrist", "shank", "shank", "foot", "thigh"])
    return [f"left_{pair}", f"right_{pair}", *rng.choice(["pelvis", "head"], rng.integers(2)).tolist()]


def _board(rng: np.random.Generator) -> Device:
    board = list(DEVICES.values())[rng.integers(len(DEVICES))]
    values = {name: getattr(board, name) * rng.lognormal(0, spread) for name, spread in _BOARDS.items()}
    return replace(board, **values, elevation_bias=board.elevation_bias * rng.uniform(0.3, 1.2))
