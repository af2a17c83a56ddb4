import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.radar.radar_table import read_radar_table, recognises, write_radar_table
from nocam.radar.recording import RadarRecording


@pytest.fixture
def read(reader):
    return reader("room.csv", recognises, read_radar_table)


def test_frames_empty_frames_and_optional_columns(read):
    recording = read("Z,time,x,y\n3,0.1,1,2\n6,0.1,4,5\n,0.2,,\n9,0.3,7,8\n")
    assert_allclose(recording.time, [0.1, 0.2, 0.3])
    assert recording.starts.tolist() == [0, 2, 2, 3]
    assert_allclose(recording.frame(2), [[7, 8, 9, np.nan, np.nan]])
    assert (recording.mounting, recording.floor_referenced, recording.notes) == (None, False, ())


def test_a_point_that_lacks_a_coordinate_is_skipped(read):
    recording = read("time,x,y,z\n0,1,2,3\n0,4,nan,6\n0.1,7,8,9\n")
    assert recording.points[:, 0].tolist() == [1, 7]
    assert "line 3" in recording.notes[0]


def test_stated_units(read):
    assert_allclose(read("time,x (cm),y,z,doppler,intensity (dB)\n0,50,2,3,-1,20\n").points, [[0.5, 2, 3, -1, 100]])


@pytest.mark.parametrize("starts", [[0, 0, 0, 3, 3, 7, 7], [0, 0, 0]])
def test_round_trip(tmp_path, rng, starts):
    points = rng.normal(size=(starts[-1], 5)).astype(np.float32)
    recording = RadarRecording("", 1.7e9 + np.arange(len(starts) - 1) / 30, points, np.array(starts))
    write_radar_table(recording, tmp_path / "out.csv")
    again = read_radar_table(tmp_path / "out.csv")
    assert (again.time.tolist(), again.starts.tolist()) == (recording.time.tolist(), starts)
    assert_allclose(again.points, points, rtol=1e-6)


@pytest.mark.parametrize(("cut", "frames"), [("0.1,1", 1), ("0.", 1), ("0.2,1", 2), ("End of log", 2)])
def test_only_whole_frames_survive_a_cut(read, cut, frames):
    recording = read(f"time,x,y,z\n0,1,2,3\n0.1,1,2,3\n{cut}")
    assert len(recording) == len(recording.points) == frames
    assert "cut short" in recording.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,z\n4,1,2,3\n4,1,2,3\n5,1,2,3\n6,1,2,3\n8,1,2,3\n",
        "frame,time,x,y,z\n4,9,1,2,3\n4,9,1,2,3\n5,9,1,2,3\n6,9,1,2,3\n8,9,1,2,3\n",
        "time,x,y,z\n4,1,2,3\n4,1,2,3\n5,1,2,3\n6,1,2,3\n8,1,2,3\n",
    ],
)
def test_frame_numbers_need_a_rate(read, text):
    with pytest.raises(NocamError, match="--rate"):
        read(text)
    assert_allclose(read(text, 10).time, [0, 0.1, 0.2, 0.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n", "line 1: there is no time column"),
        ("time,x,y\n1,2,3\n", "line 1: no column z"),
        ("time,x,y,z\n0,1,,3\n", "line 2: y is empty"),
        ("time,x,y,z\n0.2,1,2,3\n0.1,1,2,3\n", "line 3: time runs backwards"),
        ("time,x,y,z\n5,1,2,3\n5,1,2,3\n", "time is the same in every row"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(NocamError, match=message):
        read(text)


def test_an_accelerometer_log_is_not_recognised():
    assert not recognises(b"time,seconds_elapsed,z,y,x\n")
