"""Each vendor's layout, written from a known motion, gives that motion back."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat
from scipy.spatial.transform import Rotation

import nocam
from nocam import NocamError
from nocam.formats.recordings import read_recording
from nocam.formats.trials import find_trials
from nocam.imu.site_labels import site_in

G, EPOCH, TIME = 9.81, 1_700_000_000, np.arange(50) / 50
TRUTH = Rotation.from_euler("xyz", np.outer(TIME, [1, 0.5, 2]) + np.array([0.4, -0.3, 1]))
FREE = np.column_stack([np.sin(7 * TIME), np.cos(5 * TIME), TIME])
WXYZ, LINEAR, GRAVITY = TRUTH.as_quat(scalar_first=True), TRUTH.inv().apply(FREE), TRUTH.inv().apply([0, 0, G])
FELT, SPIN, EULER = LINEAR + GRAVITY, FREE[:, ::-1], TRUTH.as_euler("xyz", degrees=True)
DEGREES = np.degrees(SPIN)


def xyz(pattern, letters="XYZ"):
    return ",".join(pattern.format(letter) for letter in letters)


def table(header, *columns):
    rows = (",".join(f"{value:.17g}" for value in row) for row in np.column_stack(columns))
    return "\n".join([header, *rows, ""])


def logger(sign, metadata, streams=("Accelerometer", "Gravity", "Gyroscope", "Orientation")):
    clock, start = ((EPOCH + TIME) * 1e9, TIME), "time,seconds_elapsed,"
    files = {
        "Accelerometer": table(start + "z,y,x", *clock, sign * LINEAR[:, ::-1]),
        "Gravity": table(start + "z,y,x", *clock, sign * GRAVITY[:, ::-1]),
        "Gyroscope": table(start + "z,y,x", *clock, SPIN[:, ::-1]),
        "Orientation": table(start + "qx,qz,qw,qy", *clock, WXYZ[:, [1, 3, 0, 2]]),
    }
    others = {"AccelerometerUncalibrated.csv": table(start + "z,y,x", *clock, FREE), "Annotation.csv": ""}
    others |= (
        {"Metadata.csv": f"version,device name,platform,standardisation\n3,Phone,{metadata}\n"} if metadata else {}
    )
    return {f"{name}.csv": files[name] for name in streams} | others


def mvnx(**elements):
    frames = "".join(
        f'<frame index="{row}" type="normal">'
        + "".join(f"<{tag}>{' '.join(map(str, values[row]))}</{tag}>" for tag, values in elements.items())
        + "</frame>\n"
        for row in range(len(TIME))
    )
    return (
        '<?xml version="1.0"?><mvnx version="4"><subject frameRate="50"><segments><segment label="LeftForeArm"/>'
        '</segments><sensors><sensor label="LeftForeArm"/></sensors><frames><frame type="tpose">'
        f"<orientation>1 0 0 0</orientation></frame>{frames}</frames></subject></mvnx>"
    )


XIO = f"{xyz('Gyroscope {} (deg/s)')},{xyz('Accelerometer {} (g)')}"
METAWEAR = "walk_MetaWear_2024-01-02T03.04.05.678_C42732BE255C_{}_50.000Hz_1.7.3.csv"
RAW = ("Accelerometer", "Gravity", "Gyroscope")
# The files, the sensor's name, and whether they hold orientation, acceleration and gyroscope.
VENDORS = {
    "Movella DOT: app": (
        {"a.csv": table(
            f"sep=,\nDeviceTag:,Tibia\n\nPacketCounter,SampleTimeFine,{xyz('Euler_{}')},{xyz('Acc_{}')},{xyz('Gyr_{}')}",
            TIME * 50, (TIME * 1e6 - 300_000).round() % 2**32, EULER, FELT, DEGREES)},
        "Tibia", "oag"),
    "Movella DOT: PC": (
        {"logfile_D4-22-CD-00-8C-86.csv": table(
            f"DeviceTag: Xsens DOT,OutputRate: 50\nSampleTimeFine,{xyz('Quat_{}', 'WXYZ')},{xyz('FreeAcc_{}')}",
            TIME * 1e4 + 77, WXYZ, FREE)},
        "D4-22-CD-00-8C-86", "oa"),
    "APDM": (
        {"a.csv": table(
            f"Sample Rate:,50,Hz\nTime,{xyz('Lumbar/Acceleration/{}')},{xyz('Lumbar/Angular Velocity/{}')},"
            f"{xyz('Lumbar/Orientation/{}', ['Scalar', *'XYZ'])}\ns,g,g,g,rad/s,rad/s,rad/s,,,,",
            TIME, FELT / G, SPIN, WXYZ)},
        "lumbar", "oag"),
    "Shimmer": (
        {"a.csv": table(
            f"S_1_Timestamp_Unix_CAL,{xyz('S_1_Accel_LN_{}_CAL')},{xyz('S_1_Accel_WR_{}_CAL')},{xyz('S_1_Gyro_{}_CAL')}"
            f"\nms{',m/(s^2)' * 6}{',deg/s' * 3}", (EPOCH + TIME) * 1e3, FELT.clip(-2, 2), FELT, DEGREES)},
        "s_1", "ag"),
    "MbientLab": (
        {METAWEAR.format(name): table(f"epoch (ms),elapsed (s),{xyz(columns, 'xyz')}", (EPOCH + TIME) * 1e3, TIME, part)
         for name, columns, part in [
             ("Accelerometer", "{}-axis (g)", FELT / G), ("Gyroscope", "{}-axis (deg/s)", DEGREES)]},
        "C42732BE255C", "ag"),
    "Sensor Logger: iOS": (logger(-1, "ios,false"), "head", "oag"),
    "Sensor Logger: iOS, raw": (logger(-1, "ios,false", RAW), "head", "ag"),
    "Sensor Logger: iOS, standardised": (logger(1, "ios,true", RAW), "head", "ag"),
    "Sensor Logger: iOS, no gravity": (logger(-1, "ios,false", ("Accelerometer", "Orientation")), "head", "oa"),
    "Sensor Logger: Android": (logger(1, "android,false", RAW), "head", "ag"),
    "Sensor Logger: no metadata": (logger(-1, ""), "head", "oag"),
    "Sensor Logger: watch": (
        {"WristMotion.csv": table(
            f"time,seconds_elapsed,{xyz('rotationRate{}')},{xyz('gravity{}')},{xyz('acceleration{}')},"
            f"{xyz('quaternion{}', 'WXYZ')}", (EPOCH + TIME) * 1e9, TIME, SPIN, -GRAVITY / G, -LINEAR / G, WXYZ)},
        "watch", "oag"),
    "SensorLog": (
        {"phone.csv": table(
            f"motionTimestamp_sinceReboot(s),{xyz('motionUserAcceleration{}(G)')},{xyz('motionGravity{}(G)')},"
            f"{xyz('motionQuaternion{}(R)', 'XYZW')}", TIME + 900, -LINEAR / G, -GRAVITY / G, TRUTH.as_quat())},
        "phone", "oa"),
    "x-IMU3": (
        {"Inertial.csv": table(f"Timestamp (us),{XIO}", TIME * 1e6, DEGREES, FELT / G),
         "Quaternion.csv": table("Timestamp (us),W,X,Y,Z", TIME * 1e6, WXYZ),
         "HighGAccelerometer.csv": table(f"Timestamp (us),{xyz('{} (g)')}", TIME * 1e6, FREE)},
        "head", "oag"),
    "NGIMU": (
        {"sensors.csv": table(f"Time (s),{XIO}", TIME, DEGREES, FELT / G),
         "quaternion.csv": table("Time (s),W,X,Y,Z", TIME, TRUTH.inv().as_quat(scalar_first=True)),
         "earth.csv": table(f"Time (s),{xyz('{} (g)')}", TIME, FREE)},
        "head", "oag"),
    "phyphox: raw": (
        {"Accelerometer.csv": table(f"Time (s),{xyz('Acceleration {} (m/s^2)', 'xyz')}", TIME, FELT),
         "Gyroscope.csv": table(f"Time (s),{xyz('{} (rad/s)')}", TIME, SPIN)},
        "head", "ag"),
    "phyphox: angles": ({"Orientation.csv": table("Time (s),Yaw (°),Pitch (°),Roll (°)", TIME, EULER)}, "head", "o"),
    "Xsens MVNX": ({"a.mvnx": mvnx(sensorOrientation=WXYZ, sensorFreeAcceleration=FREE)}, "LeftForeArm", "oa"),
}  # fmt: skip


def written(folder, files, edit=str):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(edit(text) if name.endswith(".csv") else text, encoding="utf-8")
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def saved_by_a_german_spreadsheet(text):
    text = text.removeprefix("sep=,\n").replace(",", ";").replace(".", ",")
    return "\ufeffMessung 1\n\n" + text.replace("\n", "\r\n") + ";;\r\n"


def assert_true(sensor, parts):
    assert_allclose(sensor.time - sensor.time[0], TIME, atol=1e-5)
    assert [part is not None for part in (sensor.wxyz, sensor.acceleration, sensor.gyroscope)] == [
        letter in parts for letter in "oag"
    ]
    if "o" in parts:
        assert (Rotation.from_quat(sensor.wxyz, scalar_first=True) * TRUTH.inv()).magnitude().max() < 1e-5
    if "a" in parts:
        assert_allclose(sensor.acceleration, FELT, atol=1e-4)
    if "g" in parts:
        assert_allclose(sensor.gyroscope, SPIN, atol=1e-5)


@pytest.mark.parametrize("form", ["folder", "zip", "spreadsheet"])
@pytest.mark.parametrize("vendor", VENDORS)
def test_the_true_values_come_back(tmp_path, vendor, form):
    files, name, parts = VENDORS[vendor]
    if form == "zip":
        path = zipped(tmp_path / "head.zip", files)
    else:
        path = written(tmp_path / "head", files, saved_by_a_german_spreadsheet if form == "spreadsheet" else str)
    assert find_trials(path).only().format == vendor.partition(":")[0]
    (sensor,) = read_recording(path).streams
    assert sensor.name == name
    assert_true(sensor, parts)


def test_a_sign_that_nothing_shows_is_not_guessed(tmp_path):
    with pytest.raises(NocamError, match="opposite signs"):
        read_recording(written(tmp_path, logger(-1, "", RAW)))


def test_mvn_segments_are_calibrated_already(tmp_path):
    raised = Rotation.from_euler("x", np.full((len(TIME), 1), 90), degrees=True)  # about forward: left goes up
    text = mvnx(orientation=raised.as_quat(scalar_first=True), sensorFreeAcceleration=FREE)
    recording = read_recording(written(tmp_path, {"a.mvnx": text}))
    (sensor,) = recording.streams
    assert recording.calibrated
    assert_allclose(Rotation.from_quat(sensor.wxyz[0], scalar_first=True).apply([1, 0, 0]), [0, 1, 0], atol=1e-6)
    assert_allclose(sensor.acceleration[:, 1], FREE[:, 2], atol=1e-6)
    for bad in (text[:-200], text.replace("<mvnx", '<!DOCTYPE a [<!ENTITY b "c">]><mvnx'), text.replace(" 0.0 ", " ")):
        with pytest.raises(NocamError, match="not whole MVNX"):
            read_recording(written(tmp_path, {"a.mvnx": bad}))


def test_matlab_structs(tmp_path):
    savemat(tmp_path / "a.mat", {"t": TIME, "hip": {"acc": FELT, "gyr": SPIN}}, do_compression=True)
    assert_true(read_recording(tmp_path / "a.mat").streams[0], "ag")
    savemat(tmp_path / "a.mat", {"t": TIME, "hip": {"acc": FELT, "gyr": SPIN[:9]}})
    with pytest.raises(NocamError, match=r"hip\.gyr is not 50 × 3"):
        read_recording(tmp_path / "a.mat")
    savemat(tmp_path / "a.mat", {"t": np.zeros(3_000_000)}, do_compression=True)
    with pytest.raises(NocamError, match="would unpack"):
        read_recording(tmp_path / "a.mat")


def test_streams_at_other_rates_meet_on_the_gyroscope_and_gaps_stay(tmp_path):
    slow = np.r_[0:10, 17:26] / 25 - 0.005
    files = {
        "Accelerometer.csv": table(f"Time (s),{xyz('{} (m/s^2)')}", slow, np.outer(slow, [1, 2, 3])),
        "Gyroscope.csv": VENDORS["phyphox: raw"][0]["Gyroscope.csv"],
    }
    (sensor,) = read_recording(written(tmp_path, files)).streams
    gap = (TIME > 0.375) & (TIME < 0.655)
    assert np.isnan(sensor.acceleration[:, 0]).tolist() == gap.tolist()
    assert_allclose(sensor.acceleration[:18], np.outer(TIME[:18], [1, 2, 3]), atol=1e-6)


def test_late_and_repeated_packets(tmp_path):
    rows = np.r_[0:10, 11, 10, 12:20, 19:50]
    files = {"Quaternion.csv": table("Timestamp (us),W,X,Y,Z", TIME[rows] * 1e6, WXYZ[rows])}
    recording = read_recording(written(tmp_path, files))
    assert_true(recording.streams[0], "o")
    assert "out of order" in recording.notes[0] and "repeat" in recording.notes[1]


def test_phones_are_aligned_by_the_time_of_day(tmp_path):
    for phone, start in (("left shank", 0.0), ("right shank", 0.3)):
        events = f'"event","experiment time","system time"\n"START",0,{EPOCH + start}\n'
        zipped(tmp_path / f"{phone}.zip", VENDORS["phyphox: raw"][0] | {"meta/time.csv": events})
    left, right = read_recording(tmp_path).streams
    assert_allclose(right.time - left.time, 0.3, atol=1e-5)


def test_clocks_that_share_nothing_need_the_rig_file(tmp_path):
    for name, start in (("head", 0), ("pelvis", 500)):
        written(
            tmp_path / "walk" / name, {"Quaternion.csv": table("Timestamp (us),W,X,Y,Z", (TIME + start) * 1e6, WXYZ)}
        )
    with pytest.raises(NocamError, match=r"do not overlap.*start_together"):
        read_recording(tmp_path / "walk")
    (tmp_path / "rig.toml").write_text("start_together = true")
    assert nocam.check(tmp_path / "walk", rig=tmp_path / "rig.toml").seconds == pytest.approx(0.98)


def test_unsynchronised_sensors_are_aligned_by_when_they_started(tmp_path):
    for name, start, uptime in (("head", "07_100", 5), ("pelvis", "07_350", 900)):
        dot = f"DeviceTag:,{name}\nSyncStatus:,Un-synced\nStartTime: ,2024-12-09_17:31:{start} CET\nSampleTimeFine,"
        written(tmp_path / "dot", {f"{name}.csv": table(dot + xyz("Quat_{}", "WXYZ"), (TIME + uptime) * 1e6, WXYZ)})
        header, *rows = table(
            f"motionTimestamp_sinceReboot(s),{xyz('motionQuaternion{}(R)', 'WXYZ')}", TIME + uptime, WXYZ
        ).split()
        lines = [
            f"loggingTime(txt),{header}",
            *(f"2025-03-11T14:44:{start.replace('_', '.')}-04:00,{row}" for row in rows),
        ]
        written(tmp_path / "log", {f"{name}.csv": "\n".join(lines)})
    for folder in ("dot", "log"):
        head, pelvis = read_recording(tmp_path / folder).streams
        assert_allclose(pelvis.time - head.time, 0.25, atol=1e-5)


def test_a_damaged_stream_is_not_skipped_in_silence(tmp_path):
    written(tmp_path, VENDORS["x-IMU3"][0] | {"Inertial.csv": "", "Battery.csv": ""})
    assert find_trials(tmp_path).skipped == [tmp_path / "Inertial.csv"]


def test_another_programs_angles_do_not_pass_for_phyphox(tmp_path):
    with pytest.raises(NocamError, match=r"\[columns]"):
        read_recording(written(tmp_path, {"log.csv": VENDORS["phyphox: angles"][0]["Orientation.csv"]}))


def test_one_phone_in_several_zips_is_several_trials(tmp_path):
    for name in ("run", "walk"):
        zipped(tmp_path / f"{name}.zip", logger(-1, "ios,false"))
    assert [trial.name for trial in find_trials(tmp_path).trials] == ["run", "walk"]
    assert read_recording(tmp_path / "run.zip").streams[0].name == "Phone"


def test_a_radars_configuration_is_read_from_its_zip(tmp_path):
    files = {"walk.csv": "time,x,y,z\n0,0,2,0\n0.1,0,2,0\n", "walk.cfg": "sensorPosition 1.8 0 0\n"}
    assert read_recording(zipped(tmp_path / "walk.zip", files)).mounting.height == 1.8


def test_zip_bombs_and_damaged_zips(tmp_path):
    bomb = zipped(tmp_path / "bomb.zip", {"a.csv": "time,x,y,z\n" + "0,0,0,0\n" * 3_000_000})
    with pytest.raises(NocamError, match="would unpack to"):
        read_recording(bomb)
    whole = zipped(tmp_path / "cut.zip", logger(-1, "ios,false")).read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-40])
    with pytest.raises(NocamError, match="damaged"):
        read_recording(tmp_path / "cut.zip")


@pytest.mark.parametrize(
    ("label", "site"),
    [
        ("Left Lower Leg 64F61CB3", "left_shank"), ("upper_arm_right", "right_upper_arm"), ("T8", "torso"),
        ("RightForeArm", "right_wrist"), ("femur_l_imu", "left_thigh"), ("LThigh", "left_thigh"),
        ("Tibia", None), ("left hip", None), ("left hand", None), ("left thigh and shank", None), ("header", None),
    ],
)  # fmt: skip
def test_sites_in_labels(label, site):
    assert (site_in(label) or [None])[0] == site


def test_real_exports_are_read_and_need_no_correction(data):
    trials = {trial.format: trial for trial in find_trials(data / "imu" / "vendor").trials}
    assert {vendor.partition(":")[0] for vendor in VENDORS} <= trials.keys()
    for trial in trials.values():
        report = nocam.check(trial.files)
        assert report.kind == "imu" and report.frames > 100
        assert all(report[name].status != "fail" for name in ("orientation", "acceleration", "gyroscope")), trial
