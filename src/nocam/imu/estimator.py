"""Calibrated sensor frames to motion. Live use, files and evaluation all go through here."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, Skeleton
from nocam.imu.between_ticks import BetweenTicks
from nocam.imu.posture import bent
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.root import RootPath
from nocam.imu.sites import ON_LEGS, SITE_JOINTS
from nocam.imu.ticks import LONGEST_GAP, Ticked, Ticker

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.imu.models import ImuModel

_SECONDS_A_BLOCK, _ROWS_A_BLOCK = 6.0, 2048

_ON_SITE = FOLLOWS[:, None] == FOLLOWS[SITE_JOINTS]
_SITE_OF_JOINT = _ON_SITE.argmax(1)
_NAN_IF_FREE = np.where(_ON_SITE.any(1), 0, np.nan).astype(np.float32)[None, :, None].repeat(4, -1)
_JOINTS = len(JOINT_NAMES)

# An estimate holds each joint's orientation; each joint's correction, from its sensor to that orientation (NaN without
# one); and these, of which a model may lack the last two.
_SCALARS = "velocity", "clearance", "contacts", "climbing", "uncertainty"
_VELOCITY, _CLEARANCE, _CONTACTS, _CLIMBING, _UNCERTAINTY = accumulate([2 * _JOINTS * 4, 3, 1, 4, 1])
VELOCITY = slice(_VELOCITY, _CLEARANCE)


class PoseEstimator:
    """Causal: a frame's pose depends on that frame and earlier ones, however they are split into calls."""

    def __init__(self, skeleton: Skeleton, model: ImuModel, diffusion: bool = True) -> None:
        """Without `diffusion`, the pose is the encoder's own, in place of the mean of the hypotheses."""
        self.skeleton, self._model = skeleton, model
        self._rotations = "rotations" if diffusion else "encoder_rotations"
        self._height = np.array([skeleton.height], np.float32)
        self._root = RootPath(skeleton)
        self._time = -np.inf
        self.bend = 0.0
        """Radians by which the knees are straighter than the model expects: see `nocam.imu.posture`."""
        self._last_rotations = np.tile(rot.IDENTITY, (1, _JOINTS, 1))

    def restart(self) -> None:
        """The next frame is a cold start, at the same place and on the floor."""
        self._time = -np.inf
        self._root.to_floor()

    def track(self, frames: ImuFrames) -> Motion:
        """One pose for each frame. Times must ascend, also from one call to the next."""
        return Motion.join(map(self.advance, blocks(frames)), len(frames.time))

    def advance(self, frames: ImuFrames) -> Motion:
        """`track` for a few seconds of frames with no long gap among them."""
        if frames.time[0] - self._time > LONGEST_GAP:
            self._ticker, self._state = Ticker(frames), self._model.initial()
            self._between = BetweenTicks(2 * _JOINTS)
            self._root.lift()
        self._time = frames.time[-1]
        ticked = self._ticker.advance(frames)
        if ticked.ticks is not None:  # as at the first row
            self._between.add(*self._estimates(ticked.ticks, self._run(ticked.ticks)))
        return self._posed(frames, ticked, self._between.at(ticked.latest, ticked.phase))

    def _posed(self, frames: ImuFrames, ticked: Ticked, now: Float[np.ndarray, "row number"]) -> Motion:
        """The motion that goes with an estimate for each row."""
        # A measured segment moves with its sensor's own samples, so it keeps what happens between ticks.
        quaternions = now[:, :_VELOCITY].reshape(-1, 2, _JOINTS, 4)
        measured = rot.multiply(ticked.rows.wxyz.take(_SITE_OF_JOINT, 1), quaternions[:, 1])
        world = rot.normalise(np.where(np.isnan(measured), quaternions[:, 0], measured).astype(np.float32, copy=False))

        contacts = np.where(np.isnan(frames.insoles), now[:, _CONTACTS:_CLIMBING], frames.insoles)
        climbing, uncertainty = None, None
        if now.shape[1] > _CLIMBING:
            climbing, uncertainty = now[:, _CLIMBING], now[:, _UNCERTAINTY:].copy()
        world, positions = self._root.advance(
            ticked.elapsed, world, now[:, VELOCITY], now[:, _CLEARANCE], contacts, climbing
        )
        rotations = rot.continuous(self.skeleton.to_local(world), self._last_rotations)
        self._last_rotations = rotations[-1:].copy()
        return Motion(self.skeleton, frames.time, rotations, positions, contacts, uncertainty, sensors=frames.measured)

    def _run(self, ticks: ImuFrames) -> dict[str, np.ndarray]:
        """The model's outputs for the next ticks."""
        sensed = rot.multiply(ticks.wxyz, bent(self.bend).take(SITE_JOINTS, 0)) if self.bend else ticks.wxyz
        out = self._model.run(
            wxyz=sensed, acceleration=ticks.acceleration, insoles=ticks.insoles, height=self._height,
            state=self._state,
        )  # fmt: skip
        self._state = out["next_state"]
        return out

    def _estimates(
        self, ticks: ImuFrames, out: dict[str, np.ndarray]
    ) -> tuple[Float[np.ndarray, "tick number"], Float[np.ndarray, "tick 96"]]:
        """What those outputs say at each tick, and how the orientations change over the coming tick."""
        wxyz, count = rot.from_matrix(out[self._rotations]), len(ticks.time)
        wxyz = rot.multiply(wxyz, rot.inverse(bent(self.bend))) if self.bend else wxyz
        correction = rot.between(ticks.wxyz.take(_SITE_OF_JOINT, 1) + _NAN_IF_FREE, wxyz)
        if "climbing" in out:
            out = out | {"climbing": out["climbing"] * ticks.measured.dot(ON_LEGS)}
        parts = wxyz, correction, *(out[name] for name in _SCALARS if name in out)
        change = rot.multiply(rot.pure(out["spin"] * (TICK / 2)), wxyz)
        return np.concatenate([part.reshape(count, -1) for part in parts], 1), change.reshape(count, -1)


def blocks(frames: ImuFrames) -> Iterator[ImuFrames]:
    start = 0
    while start < len(frames.time):
        end = min(start + _ROWS_A_BLOCK, frames.time.searchsorted(frames.time[start] + _SECONDS_A_BLOCK, "right"))
        gaps = np.flatnonzero(np.diff(frames.time[start:end]) > LONGEST_GAP)
        end = start + gaps[0] + 1 if len(gaps) else end
        yield frames.cut(slice(start, end))
        start = end
