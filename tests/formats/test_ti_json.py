import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.radar.ti_json import read_ti_json, recognises

CFG = ["% a comment\n", "frameCfg 0 2 96 0 50.00 1 0\n", "sensorPosition 2 0 15\n"]


def replay(numbers=(10, 11, 13, 14), cfg=CFG, period=50, noise=0, **options):
    data = [
        {
            "frameData": {"error": 0, "frameNum": n, "pointCloud": [[n, 2, 1, -0.5, 20, noise, 255]] * (n % 11)},
            "timestamp": 5000 + period * (n - 10) + n % 2,
        }
        for n in numbers
    ]
    return json.dumps({"cfg": cfg, "device": "xWR6843", "data": data}, **options)


@pytest.fixture
def read(reader):
    return reader("replay.json", recognises, read_ti_json)


@pytest.mark.parametrize("options", [{}, {"indent": 4, "sort_keys": True}])
def test_points_clock_and_mounting(read, options):
    recording = read(replay(**options))
    assert_allclose(recording.time, [5, 5.05, 5.15, 5.2])
    assert recording.starts.tolist() == [0, 10, 10, 12, 15]
    assert_allclose(recording.frame(2), [[13, 2, 1, -0.5, 20]] * 2)
    assert recording.floor_referenced
    assert (recording.mounting.height, recording.mounting.tilt) == (2, pytest.approx(np.radians(15)))
    assert recording.notes == ()


def test_snr_beside_noise_is_in_decibels(read):
    assert_allclose(read(replay(noise=45)).points[:, 4], 100)


def test_without_a_configuration_stamps_are_the_clock_and_points_are_the_radars(read):
    recording = read(replay(cfg=["sensorStart"]))
    assert_allclose(recording.time, [5, 5.051, 5.151, 5.2])
    assert (recording.mounting, recording.floor_referenced) == (None, False)


def test_stamps_outrank_a_configuration_that_was_not_running(read):
    assert_allclose(np.diff(read(replay(range(20), period=100)).time), 0.1, atol=0.002)


def test_with_no_clock_the_rate_is_asked_for(read):
    text = replay(cfg=["sensorStart"]).replace("timestamp", "other")
    with pytest.raises(NocamError, match="--rate"):
        read(text)
    assert_allclose(read(text, 10).time, [0, 0.1, 0.3, 0.4])


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (replay()[:-40], [5, 5.05, 5.15]),
        (replay().replace("[13, 2", "[13 @2", 1), [5, 5.05, 5.2]),
        (replay().replace("[13, 2", "[NaN, 2", 1), [5, 5.05, 5.2]),
        (replay().replace('0, "frameNum": 11', '1, "frameNum": 11'), [5, 5.15, 5.2]),
    ],
    ids=["cut", "garbage", "NaN", "error flag"],
)
def test_damage_costs_only_its_frame(read, text, times):
    recording = read(text)
    assert_allclose(recording.time, times)
    assert "skipped 1 " in recording.notes[0]


@pytest.mark.parametrize(("length", "message"), [(30, "no frameData"), (150, "no whole frame")])
def test_nothing_whole(read, length, message):
    with pytest.raises(NocamError, match=message):
        read(replay()[:length])


def test_a_real_replay(data):
    recording = read_ti_json(data / "samples/radar/visualizer_json/replay_2.json")
    assert (len(recording), len(recording.points), recording.notes) == (100, 931, ())
    assert_allclose(np.diff(recording.time), 0.055, atol=1e-6)
    assert 1 < np.median(recording.points[:, 2]) < 1.5
