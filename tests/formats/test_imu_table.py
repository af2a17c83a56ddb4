import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.clock import NoClockError
from nocam.formats.imu.imu_table import read_imu_table, recognises, write_imu_table
from nocam.imu.recording import ImuRecording, ImuStream


def columns(site, suffixes="qw qx qy qz"):
    return ",".join(f"{site}_{suffix}" for suffix in suffixes.split())


HEAD = f"time,{columns('head')}\n"


def stamped(*times):
    """A head that turns a little in each row."""
    return HEAD + "".join(f"{time},1,0,0,{row / 1000}\n" for row, time in enumerate(times))


@pytest.fixture
def read(reader):
    return reader("walk.csv", recognises, read_imu_table)


def test_values_lost_samples_and_insoles(read):
    recording = read(
        f"time,label,{columns('Left Shank', 'ax ay az qx qy qz qw')},right_toe\n"
        "1.00,a,1,2,3,0.606,0,0,0.808,1\n1.01,b,,,,,,,,0\n1.02,c,4,,6,0,0,1,0,\n"
    )
    (shank,) = recording.streams
    assert shank.name == "left_shank"
    assert_allclose(recording.time, [1, 1.01, 1.02])
    assert_allclose(shank.time, [1, 1.02])
    assert_allclose(shank.wxyz, [[0.8, 0.6, 0, 0], [0, 0, 0, 1]], atol=1e-6)
    assert_allclose(shank.acceleration, [[1, 2, 3], [np.nan] * 3])
    assert_allclose(recording.insoles[:, 3], [1, 0, np.nan])
    assert np.isnan(recording.insoles[:, :3]).all()
    assert "label" in recording.notes[0]


def test_stated_units(read):
    text = f"time (ms),{columns('head', 'gx(deg/s) gy gz ax(g) ay az')}\n0,180,1,0,1,1,0\n10,180,1,0,1,1,0\n"
    (head,) = read(text).streams
    assert head.wxyz is None
    assert_allclose(head.time, [0, 0.01])
    assert_allclose([head.gyroscope[0], head.acceleration[0]], [[np.pi, 1, 0], [9.81, 1, 0]], rtol=1e-6)


def test_round_trip_of_sensors_on_their_own_clocks(tmp_path, rng):
    time = 1.7e9 + np.arange(20) / 60
    wxyz = rng.normal(size=(20, 4))
    wxyz /= np.linalg.norm(wxyz, axis=1, keepdims=True)
    streams = (
        ImuStream("pelvis", "", time[1::2], wxyz[1::2]),
        ImuStream("head", "", time[5:], None, *rng.normal(size=(3, 15, 3))),
    )
    insoles = rng.integers(2, size=(20, 4)).astype(float)
    write_imu_table(ImuRecording(streams, time, insoles), tmp_path / "out.csv")
    again = read_imu_table(tmp_path / "out.csv")
    assert again.time.tolist() == time.tolist()
    assert_allclose(again.insoles, insoles)
    for before, after in zip(streams, again.streams, strict=True):
        assert (after.name, after.time.tolist()) == (before.name, before.time.tolist())
        for part in ("wxyz", "acceleration", "gyroscope", "magnetometer"):
            if getattr(before, part) is None:
                assert getattr(after, part) is None
            else:
                assert_allclose(getattr(after, part), getattr(before, part), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"time,{columns('left_ankle')}\n0,1,0,0,0\n", 'Unknown site "left_ankle". Did you mean "left_shank"?'),
        (f"time,{columns('head', 'qw qx qy')}\n0,1,0,0\n", "line 1: no column head_qz"),
        (f"time,{columns('head', 'qw qx qy qz ax')}\n0,1,0,0,0,0\n", "no column head_ay, head_az"),
        (f"time,{columns('head', 'ax ay az')}\n0,1,0,0\n", "head has no orientation"),
        (f"time,{columns('head', 'gx gy gz')}\n0,1,0,0\n", "head has no orientation"),
        (HEAD + "0,1,0,0,0\n0.1,0,0,0,0\n", "line 3: the quaternion head_qw to head_qz is zero"),
        (HEAD + "0,3,4,0,0\n", "line 2: the quaternion head_qw to head_qz has length 5"),
        (HEAD + "0,,,,\n", "every sensor are empty"),
        (HEAD, "no rows"),
        (stamped(0, 0.02, 0.01), "line 4: time runs backwards, from 0.02 to 0.01"),
        (stamped(0, "", 0.02), "line 3: time is empty"),
        (f"time,{columns('head')},left_toe\n0,1,0,0,0,512\n", "line 2: left_toe is 512"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(NocamError, match=r"walk\.csv") as error:
        read(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        (f"{columns('head')}\n1,0,0,0\n1,0,0,0\n,,,\n1,0,0,0\n", [0, 1, 3]),
        (stamped("", "", ""), [0, 1, 2]),
        (stamped(1.6e9, 1.6e9, 1.6e9), [0, 1, 2]),
        (stamped(7, 8, 9, 12), [0, 1, 2, 5]),
        (stamped(1000, 1020, 1041, 1060, 1100), [0, 1, 2, 3, 5]),
    ],
    ids=["no column", "empty", "constant", "frames", "milliseconds"],
)
def test_without_a_usable_clock_the_rate_is_asked_for(read, text, frames):
    with pytest.raises(NoClockError, match="--rate"):
        read(text)
    assert_allclose(read(text, 50).time, np.array(frames) / 50)
    with pytest.raises(NocamError, match="--rate is 0"):
        read(text, 0)


def test_a_clock_outranks_the_rate(read):
    recording = read(stamped(0, 0.01, 0.02), 60)
    assert_allclose(recording.time, [0, 0.01, 0.02])
    assert "--rate 60 was not used" in recording.notes[0]


def test_coarse_stamps_are_spread_but_not_across_gaps(read):
    recording = read(stamped(0, 0, 0.1, 0.1, 0.2, 0.2, 5, 5))
    assert_allclose(recording.time, [0, 0.05, 0.1, 0.15, 0.2, 0.25, 5, 5.05])
    assert "20 Hz" in recording.notes[0]


def test_copies_and_a_row_for_each_sensor_are_merged(read):
    rows = "0,1,0,0,0,,,,\n0,,,,,0,1,0,0\n0.1,1,0,0,0,0,1,0,0\n0.1,1,0,0,0,0,1,0,0\n"
    recording = read(f"time,{columns('head')},{columns('torso')}\n{rows}")
    assert [sensor.time.tolist() for sensor in recording.streams] == [[0, 0.1]] * 2


def test_other_tables_are_not_recognised():
    assert not recognises(b"time,x,y,z,doppler,intensity\n0,1,2,3,4,5\n")
    assert not recognises(b"time,head_x,head_y,head_z\n")
