import numpy as np
import pytest

import nocam
from nocam import NocamError
from nocam.body import rotations as rot
from nocam.formats.imu.opensense import read_mapping
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim
from nocam.formats.recordings import read_recording
from nocam.imu.recording import ImuRecording, ImuStream
from nocam.imu.simulate import as_reported, simulate_imu

STO = """DataRate=100.000000
DataType=Quaternion
version=3
endheader
time\tpelvis_imu\tTibia_L_imu\tcane
0\t1,0,0,0\t0,0.6,0,0.8\t1,0,0,0
0.01\t1,0,0,0\t\t1,0,0,0
0.02\t0,0,1,0\t0,0.8,0,0.6\t-nan,nan,nan,nan
"""


def rig(path, **labels):
    sensors = "".join(
        f'<ExperimentalSensor name="{name}"><name_in_model> {label} </name_in_model></ExperimentalSensor>'
        for name, label in labels.items()
    )
    path.write_text(f"<OpenSimDocument><Settings>{sensors}</Settings></OpenSimDocument>")
    return path


@pytest.mark.parametrize("text", [STO, STO.replace("\n", "\t\r\n\r\n"), STO.replace("1,0,0,0", '"1, 0, 0, 0"')])
def test_orientations_are_read(tmp_path, text):
    (tmp_path / "a.sto").write_bytes(text.encode())
    pelvis, shank, cane = read_recording([tmp_path / "a.sto"]).streams
    assert (pelvis.name, shank.name, cane.name) == ("pelvis", "left_shank", "cane") and pelvis.acceleration is None
    assert shank.time.tolist() == [0, 0.02] and cane.time.tolist() == [0, 0.01]
    np.testing.assert_allclose(shank.wxyz, [[0, 0.6, 0, 0.8], [0, 0.8, 0, 0.6]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0,0.6,0,0.8", "0,0.6,0.8", "line 6: expected the time and 3 quaternions"),
        ("0.01\t", "0,01\t", "line 7"),
        ("0,0.8,0,0.6", "0,8,0,6", "line 8: the quaternion"),
        ("0.02\t", "0.001\t", "line 8: time runs backwards"),
        ("endheader", "", "endheader"),
        ("cane", "pelvis_imu", "a name of its own"),
    ],
)
def test_bad_orientations_are_refused(tmp_path, old, new, message):
    (tmp_path / "a.sto").write_text(STO.replace(old, new))
    with pytest.raises(NocamError, match=message):
        read_recording([tmp_path / "a.sto"])


def test_the_mapping_goes_by_device_or_by_file_name(tmp_path):
    sources = {"00AB": "one.txt", "00CD": "trial_shin.txt", "00EF": "three.txt"}
    recording = ImuRecording(tuple(ImuStream(name, source, np.zeros(1)) for name, source in sources.items()))
    path = rig(tmp_path / "rig.xml", _00ab="pelvis_imu", _shin="tibia_r_imu", _00EF="cane_imu", _0099="torso_imu")
    assert read_mapping(path, recording) == {"00AB": "pelvis", "00CD": "right_shank"}
    with pytest.raises(NocamError, match="It names 0099; the recording has 00AB"):
        read_mapping(rig(path, _0099="torso_imu"), recording)
    with pytest.raises(NocamError, match="maps no sensor"):
        read_mapping(rig(path), recording)


def test_orientations_alone_give_the_knee(walk, osim, tmp_path):
    labels = {"pelvis": "pelvis_imu", "right_thigh": "femur_r_imu", "right_shank": "A1"}
    streams = as_reported(simulate_imu(walk, labels)).recording("").streams
    rows = [
        "\t".join([str(time), *(",".join(map(str, one.wxyz[row])) for one in streams)])
        for row, time in enumerate(walk.time)
    ]
    (tmp_path / "a.sto").write_text(
        "\n".join(["DataType=Quaternion\nendheader\ntime\t" + "\t".join(labels.values()), *rows])
    )
    knee = rot.angle(walk.rotations[:, walk.skeleton.joint_names.index("right_knee")])
    for options in (
        {"rig": rig(tmp_path / "a.xml", A1="tibia_r_imu")},
        {"rig": rig(tmp_path / "b.xml", A1="torso_imu"), "map": "a1=right_shank"},
    ):
        motion = nocam.track(tmp_path / "a.sto", osim=osim, **options)
        assert np.degrees(np.sqrt(np.mean((motion.coordinates["knee_angle_r"] - knee) ** 2))) < 6


@pytest.mark.parametrize("source", ["IMUData", "expected/MT_012005D6_009-001_orientations.sto"])
def test_the_official_example_agrees_with_opensense(unpacked, source):
    osim = unpacked("opensense/Rajagopal_2015.osim")
    motion = nocam.track(unpacked(f"opensense/{source}"), rig=unpacked("opensense/myIMUMappings.xml"), osim=osim)
    time, theirs = read_mot(unpacked("opensense/expected/ik_MT_012005D6_009-001_orientations.mot"), read_osim(osim))
    for name in (f"{angle}_{side}" for angle in ("hip_flexion", "knee_angle", "ankle_angle") for side in "rl"):
        difference = np.interp(time, motion.time, motion.coordinates[name]) - theirs[name]
        assert np.degrees(np.sqrt(np.mean(difference**2))) < 5
