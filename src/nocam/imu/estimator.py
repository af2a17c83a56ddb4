"""Calibrated sensor frames to motion. Live use, files and evaluation all go through here."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, Skeleton
from nocam.imu.posture import bent
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.root import RootPath
from nocam.imu.sites import SITE_JOINTS
from nocam.imu.ticks import LONGEST_GAP, Ticker

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.imu.models import ImuModel

_SECONDS_A_BLOCK, _ROWS_A_BLOCK = 6.0, 2048
_ONE, _HALF_TICK = np.array(1, np.float32), np.array(TICK / 2, np.float32)  # NumPy is slower with plain numbers
_HEAD_START = np.array(
    1 / 3, np.float32
)  # the weight that a new tick has at once; it takes over wholly within the tick

_ON_SITE = FOLLOWS[:, None] == FOLLOWS[SITE_JOINTS]
_SITE_OF_JOINT = _ON_SITE.argmax(1)
_NAN_IF_FREE = np.where(_ON_SITE.any(1), 0, np.nan).astype(np.float32)[None, :, None].repeat(4, -1)
_JOINTS = len(JOINT_NAMES)

# An estimate is one row of numbers, so that a frame takes few calls: each joint's orientation; each joint's correction,
# from its sensor to that orientation (NaN without one); and these, of which a model may lack the last.
_SCALARS = "velocity", "clearance", "contacts", "uncertainty"
_ORIENTATIONS, _QUATERNIONS = 4 * _JOINTS, 8 * _JOINTS
_CLEARANCE, _UNCERTAINTY = _QUATERNIONS + 3, _QUATERNIONS + 8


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
        """The next frame is a cold start, at the same place."""
        self._time = -np.inf
        self._root.lift()

    def track(self, frames: ImuFrames) -> Motion:
        """One pose for each frame. Times must ascend, also from one call to the next."""
        return Motion.join(map(self.advance, _blocks(frames)), len(frames.time))

    def advance(self, frames: ImuFrames) -> Motion:
        """`track` for a few seconds of frames with no long gap among them."""
        if frames.time[0] - self._time > LONGEST_GAP:
            self._ticker, self._state = Ticker(frames), self._model.initial()
            self._recent: np.ndarray | None = None
        self._time = frames.time[-1]
        ticked = self._ticker.advance(frames)
        if ticked.ticks is not None:  # as at the first row
            self._spans = self._spanned(self._estimate(ticked.ticks))

        # Between ticks, the last two estimates run on at their own pace, and the newer one takes over smoothly.
        spans = self._spans.take(ticked.latest, 2)
        self._spans = self._spans[:, :, -1:]
        phase = ticked.phase.astype(np.float32)[:, None]
        both = spans[0] + spans[1] * phase
        now = both[0] + both[1] * np.minimum(phase + _HEAD_START, _ONE)

        # A measured segment moves with its sensor's own samples, so it keeps what happens between ticks.
        quaternions = now[:, :_QUATERNIONS].reshape(-1, 2, _JOINTS, 4)
        measured = rot.multiply(ticked.rows.wxyz.take(_SITE_OF_JOINT, 1), quaternions[:, 1])
        world = rot.normalise(np.where(np.isnan(measured), quaternions[:, 0], measured).astype(np.float32, copy=False))

        contacts = np.where(np.isnan(frames.insoles), now[:, _CLEARANCE + 1 : _UNCERTAINTY], frames.insoles)
        velocity, clearance = now[:, _QUATERNIONS:_CLEARANCE], now[:, _CLEARANCE]
        world, positions = self._root.advance(ticked.elapsed, world, velocity, clearance, contacts)
        rotations = rot.continuous(self.skeleton.to_local(world), self._last_rotations)
        self._last_rotations = rotations[-1:].copy()
        uncertainty = now[:, _UNCERTAINTY:].copy() if now.shape[1] > _UNCERTAINTY else None
        return Motion(self.skeleton, frames.time, rotations, positions, contacts, uncertainty, sensors=frames.measured)

    def _estimate(self, ticks: ImuFrames) -> Float[np.ndarray, "2 tick number"]:
        """What the model says at each tick, and how that changes over the coming tick."""
        turn = bent(self.bend) if self.bend else None
        sensed = ticks.wxyz if turn is None else rot.multiply(ticks.wxyz, turn.take(SITE_JOINTS, 0))
        out = self._model.run(
            wxyz=sensed, acceleration=ticks.acceleration, insoles=ticks.insoles, height=self._height,
            state=self._state,
        )  # fmt: skip
        self._state, count = out["next_state"], len(sensed)
        wxyz = rot.from_matrix(out[self._rotations])
        wxyz = wxyz if turn is None else rot.multiply(wxyz, rot.inverse(turn))
        correction = rot.between(ticks.wxyz.take(_SITE_OF_JOINT, 1) + _NAN_IF_FREE, wxyz)
        parts = [
            part.reshape(count, -1) for part in (wxyz, correction, *(out[name] for name in _SCALARS if name in out))
        ]
        values = np.concatenate(parts, 1)
        estimates = np.zeros((2, *values.shape), np.float32)
        estimates[0] = values
        estimates[1, :, :_ORIENTATIONS] = rot.multiply(rot.pure(out["spin"] * _HALF_TICK), wxyz).reshape(count, -1)
        return estimates

    def _spanned(self, fresh: Float[np.ndarray, "2 tick number"]) -> Float[np.ndarray, "2 2 1+tick number"]:
        """From the last tick before these, and from each of them, to the next: what to start with, and its change.

        Each is given for the older estimate, and for the way from there to the newer one.
        """
        if self._recent is None:  # as if the first estimate had been foreseen
            self._recent = fresh[:, [0, 0]]
            self._recent[0] -= self._recent[1]
        estimates = np.concatenate([self._recent, fresh], 1)
        self._recent, new = estimates[:, -2:], estimates[:, 1:]
        old = estimates[:, :-1].copy()
        old[0] += old[1]
        np.copyto(old, new, where=np.isnan(old))
        turns = old[..., :_QUATERNIONS].reshape(2, -1, 2 * _JOINTS, 4)
        turns *= np.copysign(_ONE, rot.dot(turns[0], new[0, :, :_QUATERNIONS].reshape(-1, 2 * _JOINTS, 4)))
        return np.concatenate([old[:, None], (new - old)[:, None]], 1)


def _blocks(frames: ImuFrames) -> Iterator[ImuFrames]:
    start = 0
    while start < len(frames.time):
        end = min(start + _ROWS_A_BLOCK, frames.time.searchsorted(frames.time[start] + _SECONDS_A_BLOCK, "right"))
        gaps = np.flatnonzero(np.diff(frames.time[start:end]) > LONGEST_GAP)
        end = start + gaps[0] + 1 if len(gaps) else end
        yield frames.cut(slice(start, end))
        start = end
