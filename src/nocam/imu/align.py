"""Putting the streams of a recording on one even clock."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.timing import even_times, period_of
from nocam.errors import NocamError
from nocam.imu.orientation import whole_orientation
from nocam.imu.recording import ImuFrames, ImuRecording, ImuStream
from nocam.imu.sites import site_index

if TYPE_CHECKING:
    from jaxtyping import Float

_SNAP, _ADJACENT = 0.15, 1.6  # in periods: a sample this close counts as on time; two this far apart are neighbours


def align(recording: ImuRecording, streams: Mapping[str, ImuStream], source: str) -> ImuFrames:
    """Frames at the rate of the fastest sensor, from the first row to the last."""
    periods = {site: period_of(stream.time) for site, stream in streams.items()}
    period = min(periods.values())
    if not np.isfinite(period):
        raise NocamError(f"{source} holds one sample a sensor. Motion takes at least two.")
    clocks = [stream.time for stream in streams.values()]
    if recording.time is not None:
        clocks.append(recording.time)
    start, end = min(clock[0] for clock in clocks), max(clock[-1] for clock in clocks)
    try:
        frames = ImuFrames.empty(even_times(start, end + _SNAP * period, 1 / period))
    except NocamError as error:
        raise NocamError(f"{source}: {error}") from None

    for site, stream in streams.items():
        own = periods[site] if np.isfinite(periods[site]) else period
        rows, before, after, weight = _neighbours(stream.time, frames.time, own, period)
        wxyz = _orientation(stream, own).astype(np.float32)
        frames.wxyz[rows, site_index(site)] = rot.blend(wxyz[before], wxyz[after], weight)
        if (felt := stream.acceleration) is not None:
            frames.acceleration[rows, site_index(site)] = felt[before] + (felt[after] - felt[before]) * weight
    frames.acceleration[np.isnan(frames.acceleration).any(-1)] = np.nan
    if recording.insoles is not None and recording.time is not None:
        for insole, values in enumerate(recording.insoles.T):
            if (known := ~np.isnan(values)).any():
                time = recording.time[known]
                rows, before, _, _ = _neighbours(time, frames.time, period_of(time), period)
                frames.insoles[rows, insole] = values[known][before]
    return frames


def _neighbours(known: np.ndarray, wanted: np.ndarray, own_period: float, period: float) -> tuple[np.ndarray, ...]:
    """The wanted times that have a sample on them or close ones on both sides; those samples; the second's weight."""
    before = known.searchsorted(wanted + _SNAP * period, "right") - 1
    offset = wanted - known[before]
    after = np.where(offset <= _SNAP * period, before, np.minimum(before + 1, len(known) - 1))
    gap = known[after] - known[before]
    rows = np.flatnonzero((before >= 0) & (gap <= _ADJACENT * own_period) & (offset <= gap + _SNAP * period))
    weight = np.divide(offset, gap, out=np.zeros(len(wanted)), where=gap > 0)
    return rows, before[rows], after[rows], weight[rows, None].astype(np.float32)


def _orientation(stream: ImuStream, period: float) -> Float[np.ndarray, "sample 4"]:
    if stream.wxyz is not None:
        return stream.wxyz
    if stream.gyroscope is None or stream.acceleration is None:
        raise NocamError(f"{stream.source}: {stream.name} needs a quaternion, or both gyroscope and acceleration.")
    return whole_orientation(stream.time, period, stream.gyroscope, stream.acceleration, stream.magnetometer)
