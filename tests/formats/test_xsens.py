import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam.errors import NocamError
from nocam.formats.recognition import recognise
from nocam.formats.recordings import read_recording
from nocam.formats.trials import find_trials

QUATERNION = "Quat_q0 Quat_q1 Quat_q2 Quat_q3"
RATE = "// Update Rate: 100.0Hz\n"
FROM_ENU = {"ENU": np.eye(3), "NWU": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]], "NED": [[0, 1, 0], [1, 0, 0], [0, 0, -1]]}


@pytest.fixture
def export(tmp_path):
    def export(name, clock, columns=None, preamble=RATE, clock_name="PacketCounter"):
        columns = columns or {QUATERNION: np.tile([1, 0, 0, 0], (len(clock), 1))}
        header = preamble + "\t".join([clock_name, *" ".join(columns).split()])
        values = np.column_stack([clock, *columns.values()])
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.savetxt(tmp_path / name, values, "%.12g", "\t", header=header, comments="")
        return tmp_path / name

    return export


def rotation(sensor):
    return Rotation.from_quat(sensor.wxyz, scalar_first=True)


@pytest.mark.parametrize("world", FROM_ENU)
@pytest.mark.parametrize("form", ["quaternion", "matrix", "euler"])
@pytest.mark.parametrize("force", ["Acc_XYZ", "FreeAcc_XYZ", "FreeAcc_world"])
def test_every_form_gives_the_true_orientation_and_acceleration(export, rng, world, form, force):
    truth, free = Rotation.random(6, rng), rng.normal(size=(6, 3))
    measured = truth.inv().apply(free + np.array([0, 0, 9.81]))
    to_world = Rotation.from_matrix(FROM_ENU[world])
    stored = to_world * truth
    by_column = " ".join(f"Mat[{row}][{column}]" for column in "123" for row in "123")
    orientation = {
        "quaternion": {QUATERNION: stored.as_quat(scalar_first=True)},
        "matrix": {by_column: stored.as_matrix().swapaxes(1, 2).reshape(-1, 9)},
        "euler": {"Roll Pitch Yaw": stored.as_euler("xyz", degrees=True)},
    }[form]
    name, letters = force.replace("world", world).split("_")
    forces = {" ".join(f"{name}_{letter}" for letter in letters): measured if name == "Acc" else to_world.apply(free)}
    path = export("a.txt", np.arange(6), forces | orientation, f"{RATE}// Coordinate system: {world}\n")
    assert recognise(path).format == "Xsens MT Manager"
    (sensor,) = read_recording([path]).streams
    assert (rotation(sensor) * truth.inv()).magnitude().max() < 1e-5
    assert_allclose(sensor.acceleration, measured, atol=1e-4)


def test_ned_that_is_not_stated_shows_in_gravity(export):
    columns = {"Acc_X Acc_Y Acc_Z": [[0, 0, 9.81]] * 2, "Roll Pitch Yaw": [[180, 0, 30]] * 2}
    recording = read_recording(export("a.txt", [0, 1], columns))
    assert_allclose(rotation(recording.streams[0]).apply([0, 0, 1]), [[0, 0, 1]] * 2, atol=1e-6)
    assert "NED" in recording.notes[0]


def test_raw_data_alone_and_no_orientation_at_all(export):
    force = {"Acc_X Acc_Y Acc_Z": [[1, 2, 3]] * 2}
    (sensor,) = read_recording(export("a.txt", [0, 1], force | {"Gyr_X Gyr_Y Gyr_Z": [[4, 5, 6]] * 2})).streams
    assert sensor.wxyz is None
    assert sensor.gyroscope[0].tolist() == [4, 5, 6]
    with pytest.raises(NocamError, match="line 2: no orientation"):
        read_recording(export("a.txt", [0, 1], force))


def test_names(export):
    paths = [
        export("a_00000001.txt", [0, 1], preamble=RATE + "//  DeviceId: 00b4aaaa\n"),
        export("b_00b4bbbb.txt", [0, 1]),
        export("left_shank.txt", [0, 1]),
    ]
    assert [sensor.name for sensor in read_recording(paths).streams] == ["00B4AAAA", "00B4BBBB", "left_shank"]


@pytest.mark.parametrize(
    ("name", "wrap", "step"),
    [("PacketCounter", 2**16, 1), ("SampleTimeFine", 2**32, 100), ("SampleTimeFine", 864_000_000, 100)],
)
def test_files_on_both_sides_of_the_wrap_share_one_clock(export, name, wrap, step):
    frames = [[1, 2, 3, 4, 5, 6, 7, 8], [-2, -1, 0, 3], [-1, 1, 1, 2]]
    paths = [export(f"{i}.txt", np.array(frame) * step % wrap, clock_name=name) for i, frame in enumerate(frames)]
    recording = read_recording(paths)
    for sensor, frame in zip(recording.streams, frames, strict=True):
        assert_allclose(sensor.time, (np.unique(frame) + 2) / 100)
    assert "repeat" in recording.notes[0]


def test_a_sensor_that_joins_a_long_recording_late(export):
    whole, late = np.arange(0, 60_000, 100), np.arange(50_000, 60_000, 100)
    assert read_recording([export("a.txt", whole), export("b.txt", late)]).streams[1].time[0] == 500


def test_a_rate_is_never_assumed(export):
    path = export("a.txt", [5, 6, 8], preamble="// General information:\n")
    with pytest.raises(NocamError, match="--rate"):
        read_recording([path])
    assert_allclose(read_recording([path], 40).streams[0].time, [0, 0.025, 0.075])


def test_a_counter_that_runs_backwards(export):
    with pytest.raises(NocamError, match="line 5: PacketCounter runs backwards, from 501 to 3"):
        read_recording(export("a.txt", [500, 501, 3]))


def test_trials_are_never_merged(export):
    first = export("walk-000_00B40001.txt", [0, 1])
    with pytest.raises(NocamError, match="different trials"):
        read_recording([first, export("walk-001_00B40002.txt", [0, 1])])
    with pytest.raises(NocamError, match="do not overlap"):
        read_recording([first, export("walk-000_00B40002.txt", [900, 901])])
    with pytest.raises(NocamError, match="different rates"):
        read_recording([first, export("walk-000_00B40002.txt", [0, 1], preamble="// Update Rate: 60.0Hz\n")])
    with pytest.raises(NocamError, match="both from sensor 00B40001"):
        read_recording([first, export("walk-000_00B40002.txt", [0, 1], preamble="// DeviceId: 00B40001\n")])


@pytest.mark.parametrize(
    "trials",
    [
        {"MT_01_000": ["s/MT_01_000_00B40001", "s/MT_01_000_00B40002"], "MT_01_001": ["s/MT_01_001_00B40003"]},
        {"run": ["s/run_00B40001"], "walk": ["s/walk_00B40001", "s/walk_00B40002"]},
        {"s": ["s/foot_00B40002", "s/head", "s/pelvis_00B40001"]},
        {"ann_walk-000": ["ann/walk-000_00B40001"], "bo_walk-000": ["bo/walk-000_00B40001"]},
    ],
)
def test_grouping_by_name(export, tmp_path, trials):
    trials = {name: tuple(export(f"{stem}.txt", [0, 1]) for stem in stems) for name, stems in trials.items()}
    assert {trial.name: trial.files for trial in find_trials(tmp_path).trials} == trials


def test_real_exports_agree_with_gravity(data):
    paths = sorted((data / "imu/vendor/xsens_mt").glob("*.txt"))
    assert paths
    for path in paths:
        assert recognise(path).format == "Xsens MT Manager"
        recording = read_recording(path, 100 if "data_xsens" not in path.name else None)
        (sensor,) = recording.streams
        assert recording.notes == ()
        assert_allclose(np.nanmean(rotation(sensor).apply(sensor.acceleration), axis=0), [0, 0, 9.8], atol=1.5)


@pytest.mark.parametrize(
    ("folder", "sensors"), [("imu/recordings/neura_s02_walk", 9), ("opensim/opensense/IMUData", 8)]
)
def test_real_trials(data, folder, sensors):
    recording = read_recording((data / folder).glob("*_00B4*.txt"))
    assert len(recording.streams) == sensors
    for sensor in recording.streams:
        assert_allclose(np.diff(sensor.time), 0.01)
        assert_allclose(rotation(sensor).apply(sensor.acceleration).mean(0), [0, 0, 9.8], atol=0.5)
