"""Poses for a whole recording, each of which also knows what came after it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES, Skeleton
from nocam.imu.estimator import VELOCITY, PoseEstimator, blocks
from nocam.imu.models import LOOK_AHEAD, ImuModel
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.ticks import LONGEST_GAP, Ticked, Ticker
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from jaxtyping import Float

# Catmull-Rom: the weights of the ticks before, at, after and two after a frame's own, from the powers of its phase.
_SPLINE = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]], np.float32) / 2


def file_estimator(skeleton: Skeleton, model: ImuModel, causal: bool = False) -> PoseEstimator:
    """One that looks ahead, unless `causal` or the model has no backward pass."""
    backward = model.part(LOOK_AHEAD) if isinstance(model, Model) and not causal else None
    return PoseEstimator(skeleton, model) if backward is None else LookAheadEstimator(skeleton, model, backward)


class LookAheadEstimator(PoseEstimator):
    """`track` runs the model forward over all ticks, and then backward."""

    def __init__(self, skeleton: Skeleton, model: ImuModel, backward: Model) -> None:
        super().__init__(skeleton, model)
        self._backward = backward

    def track(self, frames: ImuFrames) -> Motion:
        after_gaps = frames.time[1:][np.diff(frames.time) > LONGEST_GAP]
        numbered = ((after_gaps.searchsorted(block.time[0], "right"), block) for block in blocks(frames))
        stretches = ([block for _, block in stretch] for _, stretch in groupby(numbered, itemgetter(0)))
        return Motion.join((part for stretch in stretches for part in self._stretch(stretch)), len(frames.time))

    def _stretch(self, stretch: list[ImuFrames]) -> Iterator[Motion]:
        """The motion of each block of frames, with no long gap among them."""
        ticker = Ticker(stretch[0])
        ticked = [ticker.advance(block) for block in stretch]
        estimates, done = self._both_ways([each.ticks for each in ticked if each.ticks is not None]), 0
        self._root.lift()
        for frames, each in zip(stretch, ticked, strict=True):
            count = 0 if each.ticks is None else len(each.ticks.time)
            yield self._posed(frames, each, _between_ticks(estimates[done : done + count + 4], each))
            done += count

    def _both_ways(self, ticks: list[ImuFrames]) -> Float[np.ndarray, "2+tick+2 number"]:
        """The estimate at each tick, with the first and the last one carried on for two ticks beyond the ends."""
        self._state = self._model.initial()
        digests = [self._run(each)["digest"] for each in ticks]
        state, parts = self._backward.initial(), list[np.ndarray]()
        for each in reversed(ticks):
            out = self._backward.run(digest=digests.pop(), height=self._height, state=state)
            state, (values, changes) = out["next_state"], self._estimates(each, out)
            if not parts:
                parts.append(_carried_on(values[-1], changes[-1], [1, 2]))
            parts.append(values)
        return np.concatenate([_carried_on(values[0], changes[0], [-2, -1]), *reversed(parts)])


def _carried_on(estimate: np.ndarray, change: np.ndarray, ticks: list[int]) -> Float[np.ndarray, "tick number"]:
    return estimate + np.outer(ticks, np.pad(change, (0, len(estimate) - len(change)))).astype(np.float32)


def _between_ticks(estimates: Float[np.ndarray, "tick number"], ticked: Ticked) -> Float[np.ndarray, "row number"]:
    """Each row's estimate, from those that start two ticks before the first of `ticked`."""
    estimates = estimates.copy()
    turns = estimates[:, : VELOCITY.start].reshape(len(estimates), 2, len(JOINT_NAMES), 4)
    turns[:, 0] = rot.continuous(turns[:, 0])
    # A tick without a sensor takes its neighbours' correction; the rows that belong to it get none.
    lost = np.isnan(turns[:, 1, :, :1])
    turns[:, 1] = np.where(lost, 0, turns[:, 1] * np.copysign(np.float32(1), turns[:, 1, :, :1]))

    rows, phase = np.arange(len(ticked.phase))[:, None], ticked.phase.astype(np.float32)[:, None]
    weights = np.zeros((len(rows), len(estimates)), np.float32)
    weights[rows, ticked.latest[:, None] + np.arange(4)] = phase ** np.arange(4) @ _SPLINE
    now = weights @ estimates
    now[:, VELOCITY.start // 2 : VELOCITY.start][
        lost.take(ticked.latest + 1, 0).repeat(4, -1).reshape(len(now), -1)
    ] = np.nan
    now[:, VELOCITY.stop :] = now[:, VELOCITY.stop :].clip(0, 1)  # a spline overshoots

    # A tick's velocity is that of the coming tick, and a row's that of the time since the row before.
    middles = ticked.latest + ticked.phase + 0.5 - np.minimum(ticked.elapsed / TICK, 1) / 2
    now[:, VELOCITY] = np.transpose(
        [np.interp(middles, np.arange(len(axis)), axis) for axis in estimates[:, VELOCITY].T]
    )
    return now
