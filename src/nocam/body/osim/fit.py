"""Inverse kinematics: the joint angles that turn a model's segments as given.

All frames are solved at once, one limb after the other: a closed-form start, then Gauss-Newton steps within the limits.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.osim.model import FREEDOMS, GROUND, HEADING, SEGMENTS, Axis, Joint, OsimModel, sided
from nocam.body.timing import blocks
from nocam.errors import NocamError, unknown

if TYPE_CHECKING:
    from jaxtyping import Float

_LIMB_ENDS = ("pelvis", "torso", *sided("calcn", "radius"))
_TWIST_WEIGHTS = dict.fromkeys(sided("femur", "tibia", "humerus", "ulna"), 0.25) | dict.fromkeys(sided("radius"), 0.04)
"""Where a hinge cannot follow both of its segments, a long bone's direction matters more than its twist.
A forearm that turns past its range should hardly drag the shoulder along."""
_BLOCK, _MOST_STEPS = 4096, 12
_DAMPING, _LONGEST_STEP, _SETTLED = 0.003, 0.5, np.radians(0.1)
_DELTA = 1e-4
_TURN = 2 * np.pi


@dataclass(frozen=True, eq=False)
class Fit:
    angles: dict[str, Float[np.ndarray, " time"]]
    """Radians, for each coordinate that moves one of the given segments and is not locked."""
    clamped: dict[str, Float[np.ndarray, " time"]]
    """About how much further each would have gone but for the model's range; 0 where it was free, as the heading is."""


def fit_orientations(model: OsimModel, wxyz: Mapping[str, Float[np.ndarray, "time 4"]]) -> Fit:
    """The least-squares fit to the ground-frame orientations of some or all `SEGMENTS`, in consecutive frames."""
    for body in wxyz.keys() - SEGMENTS:
        raise unknown("segment", body, SEGMENTS)
    if "pelvis" not in wxyz or ("torso" not in wxyz and wxyz.keys() & sided("humerus", "ulna", "radius")):
        raise NocamError("The fit needs the orientation of the pelvis and, for the arms, that of the torso.")
    targets = {body: np.asarray(values, np.float32) for body, values in wxyz.items()}
    frames = len(next(iter(targets.values())))
    fit, placed = Fit({}, {}), {GROUND: np.tile(rot.IDENTITY, (frames, 1))}
    for end in _LIMB_ENDS:
        joints = [joint for joint in model.path(end) if joint.body not in placed]
        while joints and joints[-1].body not in targets:
            joints.pop()
        if not joints:
            continue
        limb, solved = _Limb(model, joints), []
        for rows in blocks(frames, _BLOCK):
            base = placed[joints[0].parent][rows]
            own = {
                joint.body: rot.between(base, targets[joint.body][rows]) for joint in joints if joint.body in targets
            }
            angles, clamped = limb.solve(own)
            if end in ("pelvis", "torso"):  # other limbs start from these
                base = rot.multiply(base, limb.pose(angles)[0][joints[-1].body])
            solved.append((angles, clamped, base))
        angles, clamped, tip = map(np.concatenate, zip(*solved, strict=True))
        if end in ("pelvis", "torso"):
            placed.update({joint.body: tip for joint in joints})
        for index, name in enumerate(limb.names):
            fit.angles[name] = _unwound(angles[:, index], limb.low[index], limb.high[index], name == HEADING)
            fit.clamped[name] = clamped[:, index]
    return fit


def _unwound(angle: np.ndarray, low: float, high: float, endless: bool) -> np.ndarray:
    """Without jumps of a whole turn, as far as the range allows. Only an endless angle keeps the turns it has made."""
    turns = np.unwrap(angle) - angle
    if not endless:
        turns -= turns[np.maximum.accumulate(np.where(np.abs(angle) < _TURN / 4, np.arange(len(angle)), 0))]
    return np.where((angle + turns >= low) & (angle + turns <= high), angle + turns, angle)


class _Limb:
    """A chain of joints. Orientations are relative to the body that it starts from."""

    def __init__(self, model: OsimModel, joints: list[Joint]) -> None:
        self.model, self.joints = model, joints
        used = dict.fromkeys(axis.coordinate for joint in joints for axis in joint.turns)
        self.names = [
            name for name in used if name in FREEDOMS and (name == HEADING or not model.coordinates[name].locked)
        ]
        limits = [(-np.inf, np.inf) if name == HEADING else model.coordinates[name].limits for name in self.names]
        self.low, self.high = np.reshape(limits, (-1, 2)).T

    def pose(self, angles: Float[np.ndarray, "frame angle"]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Each body's orientation, and its spin for a unit change of each angle: (frame, angle, 3)."""
        values = dict(zip(self.names, angles.T, strict=True))
        wxyz, spin = np.tile(rot.IDENTITY, (len(angles), 1)), np.zeros((*angles.shape, 3), np.float32)
        orientations, spins = {}, {}
        for joint in self.joints:
            wxyz = rot.multiply(wxyz, joint.in_parent.wxyz)
            for axis in joint.turns:
                amount = self.model.amount(axis, values)
                if axis.coordinate in values:
                    slope = (axis.function(values[axis.coordinate] + _DELTA) - amount) / _DELTA
                    spin[:, self.names.index(axis.coordinate)] += rot.rotate(wxyz, axis.direction) * slope[:, None]
                wxyz = rot.multiply(wxyz, rot.about(axis.direction, amount.astype(np.float32)))
            wxyz = rot.multiply(wxyz, rot.inverse(joint.in_body.wxyz))
            orientations[joint.body], spins[joint.body] = wxyz, spin.copy()
        return orientations, spins

    def solve(self, targets: dict[str, np.ndarray]) -> tuple[Float[np.ndarray, "frame angle"], np.ndarray]:
        """The angles, and how far past a limit each is pulled."""
        angles = np.clip(self._start(targets), self.low, self.high)
        held, rows = np.zeros(angles.shape, np.float32), np.arange(len(angles) if self.names else 0)
        for _ in range(_MOST_STEPS):
            if not len(rows):
                break
            now = angles[rows]
            curvature, pull = self._normal_equations(now, {body: wxyz[rows] for body, wxyz in targets.items()})
            stopped = ((now <= self.low) & (pull < 0)) | ((now >= self.high) & (pull > 0))
            excess = np.abs(pull) / (curvature.diagonal(0, 1, 2) + _DAMPING)
            held[rows] = excess * (stopped & (excess > _SETTLED))
            curvature *= ~(stopped[:, None] | stopped[..., None])
            step = np.linalg.solve(curvature + _DAMPING * np.eye(len(self.names)), (pull * ~stopped)[..., None])[..., 0]
            size = np.abs(step).max(-1, keepdims=True)
            angles[rows] = np.clip(now + step / np.maximum(size / _LONGEST_STEP, 1), self.low, self.high)
            rows = rows[size[:, 0] > _SETTLED]
        return angles, held

    def _normal_equations(self, angles: np.ndarray, targets: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        orientations, spins = self.pose(angles)
        rows = []
        for body, target in targets.items():
            miss = _swing_and_twist(rot.between(orientations[body], target))
            block = np.concatenate([spins[body] @ rot.to_matrix(orientations[body]), miss[:, None]], 1)
            block[..., 1] *= _TWIST_WEIGHTS.get(body, 1) ** 0.5  # long bones lie along their own Y
            rows.append(block)
        stacked = np.concatenate(rows, -1)
        products = stacked @ np.ascontiguousarray(stacked.swapaxes(1, 2))
        return products[:, :-1, :-1], products[:, :-1, -1]

    def _start(self, targets: dict[str, np.ndarray]) -> Float[np.ndarray, "frame angle"]:
        """Each joint on its own, between the nearest given segments on either side of it."""
        frames = len(next(iter(targets.values())))
        angles = np.zeros((frames, len(self.names)))
        rest = {body: wxyz[0] for body, wxyz in self.pose(angles[:1])[0].items()}
        moved = {body: rot.multiply(wxyz, rot.inverse(rest[body])) for body, wxyz in targets.items()}
        near = np.tile(rot.IDENTITY, (frames, 1))
        for place, joint in enumerate(self.joints):
            far = next(moved[later.body] for later in self.joints[place:] if later.body in moved)
            frame = rot.multiply(rest[joint.body], joint.in_body.wxyz)
            turn = rot.multiply(rot.between(frame, rot.between(near, far)), frame)
            free = {axis.coordinate or "": axis for axis in joint.turns[::-1] if axis.coordinate in self.names}
            columns = [self.names.index(name) for name in reversed(free)]
            if len(free) == 3:
                angles[:, columns] = self._euler(turn, [_signed(axis) for axis in joint.turns], columns)
            elif len(free) == 1:
                twist = 2 * np.arctan2(turn[:, 1:] @ _signed(*free.values()), turn[:, 0])
                angles[:, columns] = self._wrapped(twist[:, None], columns)
                first = rot.about(rot.rotate(frame, _signed(*free.values())), twist)
                near = rot.multiply(near, first)
            near = moved.get(joint.body, far if len(free) == 3 else near)
        return angles

    def _euler(self, turn: np.ndarray, axes: list[np.ndarray], columns: list[int]) -> Float[np.ndarray, "frame 3"]:
        """Of the two sets of angles about three square axes, the one that lies less far outside the limits."""
        basis = np.stack([axes[0], axes[1], np.cross(axes[0], axes[1])])
        matrix = rot.to_matrix(np.column_stack([turn[:, 0], turn[:, 1:] @ basis.T]))
        first = np.arctan2(-matrix[:, 1, 2], matrix[:, 2, 2])
        second = np.arctan2(matrix[:, 0, 2], np.hypot(matrix[:, 1, 2], matrix[:, 2, 2]))
        # With the first turn undone, the third is well defined even where the two axes line up.
        third = np.arctan2(*(np.cos(first) * matrix[:, 1, :2].T + np.sin(first) * matrix[:, 2, :2].T))
        usual = np.column_stack([first, second, third * np.sign(basis[2] @ axes[2])])
        both = self._wrapped(np.stack([usual, np.pi + usual * [1, -1, 1]]), columns)
        outside = np.abs(both - np.clip(both, self.low[columns], self.high[columns])).sum(-1, keepdims=True)
        return np.where(outside[1] < outside[0], both[1], both[0])

    def _wrapped(self, angles: np.ndarray, columns: list[int]) -> np.ndarray:
        """Within half a turn of the middle of the range."""
        middle = np.clip([self.low[columns], self.high[columns]], -np.pi, np.pi).mean(0)
        return angles - _TURN * np.rint((angles - middle) / _TURN)


def _swing_and_twist(wxyz: Float[np.ndarray, "frame 4"]) -> Float[np.ndarray, "frame 3"]:
    """As a rotation vector, but with the twist about Y kept apart, so that a large one does not disturb the rest."""
    twist = rot.about(rot.Y, rot.heading(wxyz))
    return rot.to_rotvec(rot.multiply(wxyz, rot.inverse(twist))) + rot.to_rotvec(twist)


def _signed(axis: Axis) -> np.ndarray:
    """The direction about which the axis turns as its coordinate grows."""
    return axis.direction * np.float32(np.sign(np.diff(axis.function(np.array([0, _DELTA])))[0]))
