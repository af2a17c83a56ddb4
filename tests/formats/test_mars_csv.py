import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.radar import keypoint_table, radar_table
from nocam.formats.radar.mars_csv import read_mars_csv, recognises

SAMPLES = "samples/radar/mars/synced_data/woutlier/subject3/timesplit"


def write(tmp_path, rows):
    """Rows of frame number, promised size and stamp."""
    lines = [f"{frame},{size},0.1,2,0.3,-0.356,7,{stamp}\n" for frame, size, stamp in rows]
    (tmp_path / "radar.csv").write_text("Frame #,# Obj,X,Y,Z,Doppler,Intensity,Abs Time\n" + "".join(lines))
    return tmp_path / "radar.csv"


def test_rounded_stamps_need_a_rate(tmp_path):
    path = write(tmp_path, [(5, 2, 1.6e9), (5, 2, 1.6e9), (6, 1, 1.6e9), (8, 1, 1.6e9)])
    assert recognises(path.read_bytes())
    assert not radar_table.recognises(path.read_bytes())
    with pytest.raises(NocamError, match="--rate"):
        read_mars_csv(path)
    recording = read_mars_csv(path, 10)
    assert_allclose(recording.time, [0, 0.1, 0.3])
    assert_allclose(recording.frame(0), [[0.1, 2, 0.3, -0.356, 7]] * 2)
    assert (recording.mounting.height, recording.floor_referenced) == (1, False)


def test_full_stamps_give_the_rate_and_a_short_last_frame_is_skipped(tmp_path):
    recording = read_mars_csv(write(tmp_path, [(1, 1, 9.0), (2, 1, 9.06), (3, 1, 9.1), (5, 4, 9.2)]))
    assert_allclose(recording.time, [0, 0.05, 0.1])
    assert "skipped 1 " in recording.notes[0]


def test_a_kinect_file_is_no_keypoint_table():
    header = ",".join(f"{name}_{axis}" for axis in "XYZ" for name in ("SpineBase", "Neck", "Head"))
    assert not keypoint_table.recognises(header.encode())


def test_real_files_equal_the_data_set(data):
    recording = read_mars_csv(data / SAMPLES / "radar_data_test.csv", 10)
    with np.load(data / "radar/mars/test.npz") as truth:
        offsets = truth["offsets"][4689:4790]
        assert recording.starts.tolist() == (offsets - offsets[0]).tolist()
        assert_allclose(recording.points, truth["points"][offsets[0] : offsets[-1]], atol=1e-3)
