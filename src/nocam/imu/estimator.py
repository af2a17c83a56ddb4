"""Calibrated sensor frames to motion. Live use, files and evaluation all go through here."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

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
_HEAD_START = 1 / 3  # the weight that a new tick has at once; it takes over wholly within the tick

_ON_SITE = FOLLOWS[:, None] == FOLLOWS[SITE_JOINTS]
_SITE_OF_JOINT = _ON_SITE.argmax(1)
_NAN_IF_FREE = np.where(_ON_SITE.any(1), 0, np.nan).astype(np.float32)[:, None]
_JOINTS = len(JOINT_NAMES)
_SCALARS = "velocity", "clearance", "contacts", "uncertainty"


class _Estimates(NamedTuple):
    """What the model said at each tick."""

    wxyz: Float[np.ndarray, "tick joint 4"]
    change: Float[np.ndarray, "tick joint 4"]
    """Of `wxyz`, over the coming tick."""
    correction: Float[np.ndarray, "tick joint 4"]
    """From the joint's sensor to `wxyz`; NaN without one."""
    scalars: Float[np.ndarray, "tick scalar"]
    """Velocity (3), clearance (1), contacts (4) and, if the model has it, uncertainty (24)."""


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
        parts, start = [], 0
        while start < len(frames.time):
            end = min(start + _ROWS_A_BLOCK, frames.time.searchsorted(frames.time[start] + _SECONDS_A_BLOCK, "right"))
            gaps = np.flatnonzero(np.diff(frames.time[start:end]) > LONGEST_GAP)
            end = start + gaps[0] + 1 if len(gaps) else end
            parts.append(self.advance(frames.cut(slice(start, end))))
            start = end
        return Motion.join(parts)

    def advance(self, frames: ImuFrames) -> Motion:
        """`track` for a few seconds of frames with no long gap among them."""
        if frames.time[0] - self._time > LONGEST_GAP:
            self._ticker, self._state = Ticker(frames), self._model.initial()
            self._recent: _Estimates | None = None
        self._time = frames.time[-1]
        ticked = self._ticker.advance(frames)
        estimates = self._recent if ticked.ticks is None else self._estimate(ticked.ticks)
        assert estimates is not None  # the first row is a tick
        self._recent = _Estimates(*(array[-2:] for array in estimates))

        # Between ticks, the last two estimates run on at their own pace, and the newer one takes over smoothly.
        old = _Estimates(*(array.take(ticked.latest, 0) for array in estimates))
        new = _Estimates(*(array.take(ticked.latest + 1, 0) for array in estimates))
        phase = ticked.phase.astype(np.float32)[:, None, None]
        weight = np.minimum(phase + _HEAD_START, 1)
        inferred = rot.blend(old.wxyz + old.change * (phase + 1), new.wxyz + new.change * phase, weight)
        # A measured segment moves with its sensor's own samples, so it keeps what happens between ticks.
        correction = rot.blend(
            np.where(np.isnan(old.correction), new.correction, old.correction), new.correction, weight
        )
        measured = rot.multiply(ticked.rows.wxyz.take(_SITE_OF_JOINT, 1), correction)
        world = np.where(np.isnan(measured), inferred, measured)

        scalars = old.scalars + (new.scalars - old.scalars) * weight[:, 0]
        contacts = np.where(np.isnan(frames.insoles), scalars[:, 4:8], frames.insoles)
        world, positions = self._root.advance(ticked.elapsed, world, scalars[:, :3], scalars[:, 3], contacts)
        rotations = rot.continuous(np.concatenate([self._last_rotations, self.skeleton.to_local(world)]))[1:]
        self._last_rotations = rotations[-1:].copy()
        uncertainty = scalars[:, 8:] if scalars.shape[1] > 8 else None
        return Motion(
            self.skeleton, frames.time, rotations, positions, contacts, uncertainty,
            sensors=frames.measured,
        )  # fmt: skip

    def _estimate(self, ticks: ImuFrames) -> _Estimates:
        """The two estimates before these ticks, then theirs."""
        turn = bent(self.bend) if self.bend else None
        sensed = ticks.wxyz if turn is None else rot.multiply(ticks.wxyz, turn[SITE_JOINTS])
        out = self._model.run(
            wxyz=sensed, acceleration=ticks.acceleration, insoles=ticks.insoles, height=self._height,
            state=self._state,
        )  # fmt: skip
        self._state = out["next_state"]
        wxyz = rot.from_matrix(out[self._rotations])
        wxyz = wxyz if turn is None else rot.multiply(wxyz, rot.inverse(turn))
        fresh = _Estimates(
            wxyz,
            rot.multiply(rot.pure(out["spin"] * np.float32(TICK / 2)), wxyz),
            rot.between(ticks.wxyz.take(_SITE_OF_JOINT, 1) + _NAN_IF_FREE, wxyz),
            np.column_stack([out[name] for name in _SCALARS if name in out]),
        )
        if self._recent is None:  # as if the first estimate had been foreseen
            foreseen = fresh._replace(wxyz=fresh.wxyz - fresh.change)
            self._recent = _Estimates(*(array[[0, 0]] for array in foreseen))
        return _Estimates(*map(np.concatenate, zip(self._recent, fresh, strict=True)))
