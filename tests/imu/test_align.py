import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam import NocamError
from nocam.body import rotations as rot
from nocam.body.timing import period_of
from nocam.imu.align import align
from nocam.imu.recording import ImuRecording, ImuStream
from nocam.imu.sensor_sites import assign_sites


def stream(name, time):
    return ImuStream(name, "a.csv", time, rot.about(rot.Z, time), np.outer(time, rot.X))


def aligned(*streams, time=None):
    recording = ImuRecording(streams, time)
    return align(recording, assign_sites(recording, None, None, "a.csv")[0], "a.csv")


@pytest.mark.parametrize("rate", [20, 59.94, 60, 100, 128])
def test_the_period_survives_rounding_jitter_and_loss(rate, rng):
    time = (np.arange(6000) + rng.uniform(-0.1, 0.1, 6000)) / rate
    assert period_of(time.round(3)[rng.random(6000) > 0.2]) == pytest.approx(1 / rate, rel=1e-4)


def test_sensors_on_their_own_clocks_meet_on_the_fastest(rng):
    slow = 0.2037 + (np.arange(60) + rng.uniform(-0.2, 0.2, 60)) / 40
    frames = aligned(stream("pelvis", np.arange(201) / 100), stream("torso", slow))
    assert_allclose(frames.time, np.arange(201) / 100)
    both = frames.measured[:, 1]
    assert_allclose(frames.time[both][[0, -1]], slow[[0, -1]], atol=0.011)
    assert both.sum() > 145
    assert_allclose(frames.wxyz[both, 1], frames.wxyz[both, 0], atol=1e-3)
    assert_allclose(frames.acceleration[both, 1], frames.acceleration[both, 0], atol=2e-3)


def test_gaps_stay_gaps_and_empty_rows_keep_their_frames():
    time = np.arange(100) / 50
    kept = np.r_[5:30, 31:60, 80:95]
    frames = aligned(stream("head", time[kept]), time=time)
    assert_allclose(frames.time, time)
    assert np.flatnonzero(frames.measured.any(1)).tolist() == kept.tolist()


def test_interleaved_sensors_keep_their_own_rate():
    clocks = [np.arange(100) / 50 + offset for offset in (0, 0.007, 0.011)]
    streams = map(stream, ("pelvis", "torso", "head"), clocks)
    assert_allclose(np.diff(aligned(*streams, time=np.sort(np.concatenate(clocks))).time), 0.02)


@pytest.mark.parametrize(
    ("mapping", "sites", "words"),
    [
        ({}, None, "no sensor has a site.*A1, B2"),
        ({"A1": "left_ankle"}, None, 'Did you mean "left_shank"'),
        ({"A7": "head"}, None, 'Unknown sensor "A7"'),
        ({"A1": "head", "b2": "Head"}, None, "A1 and B2 are both on head"),
        ({"A1": "head"}, "torso", "no sensor on torso"),
        ({"A1": "head"}, "", "at least one site"),
    ],
)
def test_wrong_maps_are_named(mapping, sites, words):
    recording = ImuRecording((stream("A1", np.arange(3.0)), stream("B2", np.arange(3.0))))
    with pytest.raises(NocamError, match=words):
        assign_sites(recording, mapping, sites, "a.csv")
