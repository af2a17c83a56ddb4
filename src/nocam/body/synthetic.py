"""Motion made from formulas, for the demo and for tests."""

from __future__ import annotations

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import standing_rotations
from nocam.body.motion import Motion
from nocam.body.skeleton import FOOT_POINTS, Skeleton, joints
from nocam.body.timing import even_times

_SIDES = np.array([1, -1])  # left, right
_STRIDE_SECONDS = 1.1


def _ramp(time: np.ndarray, start: float, end: float) -> np.ndarray:
    """From 0 before `start` smoothly to 1 after `end`."""
    share = np.clip((time - start) / (end - start), 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _spell(time: np.ndarray, start: float, end: float, ease: float = 0.8) -> np.ndarray:
    """(time, 1): 1 between `start` and `end`, easing in and out."""
    return (_ramp(time, start, start + ease) - _ramp(time, end - ease, end))[:, None]


class _Figure:
    """A standing person whose joints are turned one after the other."""

    def __init__(self, seconds: float, fps: float) -> None:
        self.time = even_times(0, seconds, fps)
        self.rotations = np.tile(standing_rotations(), (len(self.time), 1, 1))

    def turn(self, joint: str, axis: np.ndarray, degrees: np.ndarray) -> None:
        """About an axis of the joint's parent. `degrees` has a column for each side, or one for both."""
        index = joints(joint)
        self.rotations[:, index] = rot.multiply(rot.about(axis, np.radians(degrees)), self.rotations[:, index])

    def walk(self, start: float, end: float, turn: float) -> None:
        amount = _spell(self.time, start, end)
        cycle = 2 * np.pi * ((self.time[:, None] - start) / _STRIDE_SECONDS + np.array([0.55, 0.05]))

        def peak(at: float, sharpness: float) -> np.ndarray:
            """A bump at a share of the gait cycle, which starts at heel strike."""
            return np.exp(sharpness * (np.cos(cycle - 2 * np.pi * at) - 1))

        self.turn("hip", rot.X, -amount * (5 + 19 * np.cos(cycle) + 12 * peak(0.8, 3)))
        self.turn("knee", rot.X, amount * (5 + 15 * peak(0.15, 6) + 57 * peak(0.72, 2.4)))
        self.turn("ankle", rot.X, amount * (20 * peak(0.63, 10) + 4 * peak(0.05, 20) - 12 * peak(0.42, 2.5)))
        self.turn("shoulder", rot.X, amount * (4 + 13 * np.cos(cycle)))
        self.turn("elbow", rot.Y, -amount * _SIDES * (14 - 10 * np.cos(cycle)))
        sway = amount * np.cos(cycle[:, :1])
        # The hip that bears the weight rises, its leg comes in under the body, and the toes point a little outward.
        hitch = amount * np.cos(cycle[:, :1] - 2 * np.pi * 0.17)
        self.turn("ankle", rot.Y, 7 * amount * _SIDES)
        self.turn("hip", rot.Z, -4.5 * hitch - amount * _SIDES * (1.5 - 3 * peak(0.68, 4)))
        self.turn("spine1", rot.Z, -4 * hitch)
        self.turn("pelvis", rot.Z, 3 * hitch)
        self.turn("spine2", rot.Y, 6 * sway)
        self.turn("spine1", rot.X, 3 * amount)
        self.turn("hip", rot.Y, 4 * sway)
        self.turn("pelvis", rot.Y, turn * _ramp(self.time, start, end)[:, None] - 4 * sway)

    def squat(self, start: float, end: float) -> None:
        depth = _spell(self.time, start, end, (end - start) / 2)
        for joint, degrees in {
            "hip": -70,
            "knee": 85,
            "ankle": -27,
            "spine1": 12,
            "neck": -12,
            "shoulder": -85,
        }.items():
            self.turn(joint, rot.X, degrees * depth)
        lean = rot.about(rot.X, np.radians(12 * depth[:, 0]))
        self.rotations[:, 0] = rot.multiply(self.rotations[:, 0], lean)

    def raise_arms(self, start: float, end: float, sides: tuple[int, int], degrees: float) -> None:
        self.turn("shoulder", rot.Z, degrees * _SIDES * sides * _spell(self.time, start, end, (end - start) / 2))

    def sway(self) -> None:
        """Nobody stands quite still, and a radar sees only what moves."""
        phase = 2 * np.pi * self.time[:, None] / 2.7
        self.turn("pelvis", rot.X, 0.7 * np.sin(2 * phase))
        self.turn("ankle", rot.X, -0.7 * np.sin(2 * phase))
        self.turn("spine2", rot.Y, 2.8 * np.sin(phase))

    def motion(self, skeleton: Skeleton) -> Motion:
        """On the floor, and carried along by whichever foot bears the weight."""
        fps = 1 / (self.time[1] - self.time[0])
        relative = skeleton.positions(skeleton.to_world(self.rotations))
        feet, lowest = relative[:, FOOT_POINTS], skeleton.lowest(relative)
        steps = -np.gradient(feet, axis=0)
        forward = rot.rotate(self.rotations[:, :1], rot.Z)
        # A swinging foot may skim the floor, but it moves forwards and the bearing one does not.
        bearing = (lowest[:, None] - feet[..., 1] + skeleton.depths[FOOT_POINTS]) / 0.02 + rot.dot(steps, forward)[
            ..., 0
        ] * fps * 3
        weights = np.exp(bearing - bearing.max(-1, keepdims=True))[..., None]
        window = np.hanning(2 * round(0.1 * fps) + 3)
        path = ((steps * weights).sum(1) / weights.sum(1)).cumsum(0)
        path[:, 1] = -lowest
        padded = np.pad(path, [(len(window) // 2,) * 2, (0, 0)], mode="edge")
        root = np.stack([np.convolve(column, window / window.sum(), "valid") for column in padded.T], -1)
        return Motion.from_rotations(skeleton, self.time, self.rotations, root.astype(np.float32))


def stroll(height: float = 1.75, fps: float = 60) -> Motion:
    """12 s: stands, walks a curve, then squats."""
    figure = _Figure(12, fps)
    figure.walk(1.2, 8.4, turn=110)
    figure.squat(8.8, 11.6)
    return figure.motion(Skeleton.from_height(height))


def exercise(height: float = 1.75, fps: float = 60, lively: bool = False) -> Motion:
    """12 s on one spot: raises each arm, then both, then squats. If `lively`, overhead and with a sway."""
    figure = _Figure(12, fps)
    for start, sides in ((0.3, (1, 0)), (3.0, (0, 1)), (5.7, (1, 1))):
        figure.raise_arms(start, start + 2.7, sides, 150 if lively else 85)
    figure.squat(8.6, 11.6)
    if lively:
        figure.sway()
    return figure.motion(Skeleton.from_height(height))
