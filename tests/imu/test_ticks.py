import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.body import rotations as rot
from nocam.imu.faults import lose
from nocam.imu.recording import ImuFrames
from nocam.imu.ticks import Ticker


def turning(time):
    """One sensor that turns at 2 rad/s while its acceleration along X is 3 t."""
    frames = ImuFrames.empty(time)
    frames.wxyz[:, 0], frames.acceleration[:, 0] = rot.about(rot.Z, 2 * time), np.outer(3 * time, rot.X)
    return frames


def ticks_of(frames):
    return Ticker(frames).advance(frames).ticks


@pytest.mark.parametrize("rate", [10, 20, 33, 60, 100, 128, 1000])
def test_ticks_fall_every_50_ms_at_any_rate(rate):
    ticks = ticks_of(turning(np.arange(2 * rate + 1) / rate))
    assert_allclose(ticks.time, np.arange(41) * 0.05)
    assert_allclose(ticks.wxyz[:, 0], rot.about(rot.Z, 2 * ticks.time), atol=1e-3)
    # The mean over the tick before, give or take half a sample.
    assert_allclose(ticks.acceleration[1:, 0, 0], 3 * (ticks.time[1:] - 0.025), atol=3 / rate)
    assert not ticks.measured[:, 1:].any()


def test_a_short_loss_is_bridged_and_a_long_one_is_not():
    frames = turning(np.arange(200) / 100)
    frames.wxyz[[49, 50]] = frames.wxyz[100:130] = np.nan
    lost = ~ticks_of(frames).measured[:, 0]
    assert np.flatnonzero(lost).tolist() == [21, 22, 23, 24, 25]


def test_missing_rows_are_a_loss_too():
    time = np.arange(200) / 100
    ticks = ticks_of(turning(time[(time <= 0.5) | (time >= 1)]))
    assert np.flatnonzero(~ticks.measured[:, 0]).tolist() == list(range(11, 20))


@pytest.mark.parametrize("rate", [7, 20, 60, 400])
def test_it_does_not_matter_how_the_rows_are_split(rng, rate):
    time = np.cumsum(rng.choice([0.6, 1, 1.4, 30], 300, p=[0.3, 0.38, 0.3, 0.02])) / rate
    frames = turning(time)
    frames.wxyz[:, 1:3], frames.acceleration[:, 1:3] = frames.wxyz[:, :1], frames.acceleration[:, :1]
    frames = lose(frames, rng.random((300, 13)) < [0.1, 0.5, 0.95, *[0] * 10])
    whole, ticker = Ticker(frames).advance(frames), Ticker(frames)
    parts = [
        ticker.advance(frames.cut(rows)) for rows in np.split(np.arange(300), np.unique(rng.integers(1, 300, 200)))
    ]
    for name in ("rows", "ticks"):
        joined = ImuFrames.join(filter(None, (getattr(part, name) for part in parts)))
        for found, expected in zip(vars(joined).values(), vars(getattr(whole, name)).values(), strict=True):
            assert_allclose(found, expected, atol=1e-4)
