import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import nocam
from nocam.body import metrics
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.radar.radar_table import write_radar_table
from nocam.imu.offline import quality_checks
from nocam.imu.quality import Quality
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.radar.checks import check_radar
from nocam.radar.recording import RadarRecording
from nocam.radar.simulate import simulate_radar

DEVICES = {"00B40001": "pelvis", "00B40002": "left_shank", "00B40003": "right_shank"}
MAP = ["--map", ",".join(map("=".join, DEVICES.items())), "--height", 1.75]
TRIALS = {"day-000": slice(66), "day-001": slice(200, 320), "day-002": slice(330, 450)}


@pytest.fixture(scope="module")
def reported(walk):
    return as_reported(simulate_imu(walk, DEVICES.values()))


@pytest.fixture(scope="module")
def day(reported, tmp_path_factory):
    """Xsens files in one folder: a static trial, and two of 2 s that start in motion."""
    folder = tmp_path_factory.mktemp("day")
    header = "// Update Rate: 60.0Hz\nPacketCounter\tQuat_q0\tQuat_q1\tQuat_q2\tQuat_q3\tAcc_X\tAcc_Y\tAcc_Z"
    for trial, rows in TRIALS.items():
        for device, stream in zip(DEVICES, reported.cut(rows).recording("").streams, strict=True):
            values = np.column_stack([np.arange(len(stream.time)), stream.wxyz, stream.acceleration])
            np.savetxt(folder / f"{trial}_{device}.txt", values, "%.7g", "\t", header=header, comments="")
    return folder


def test_check_drafts_the_rig_that_track_takes(cli, day, tmp_path):
    files, rig = sorted(day.glob("day-000*")), tmp_path / "rig.toml"
    status, text, _ = cli("check", *files, "--draft-rig", rig)
    assert status == 0 and "Xsens MT Manager" in text and "no sensor has a site" in " ".join(text.split())
    assert cli("check", *files, "--draft-rig", rig)[0] == 2
    draft = rig.read_text().replace("# height", "height").replace('1" = "none', '1" = "pelvis')
    rig.write_text(draft + '"00B40009" = "head"\n')
    status, _, said = cli("track", *files, "--rig", rig, "-o", tmp_path / "out.npz")
    assert status == 0 and "1.75 m." in said and "no site: 00B40002, 00B40003" in said and "00B40009 (head)" in said


def test_the_report_of_a_bad_recording(cli, reported, tmp_path):
    write_imu_table(
        replace(reported, acceleration=reported.acceleration / 9.81).cut(slice(200, 400)).recording(""),
        tmp_path / "a.csv",
    )
    status, text, _ = cli("check", tmp_path / "a.csv", "--json")
    report = json.loads(text)
    assert (status, report["kind"], report["frames"], report["trackable"]) == (0, "imu", 200, False)
    assert [(one["site"], round(one["rate"]), one["lost"] < 1e-6) for one in report["sensors"]] == [
        (site, 60, True) for site in DEVICES.values()
    ]
    failed = {one["name"]: one for one in report["checks"] if one["status"] == "fail"}
    assert {name: one["effect"] for name, one in failed.items()} == {"acceleration": "corrects", "calibration": "stops"}
    assert "no still start" in failed["calibration"]["evidence"] and failed["calibration"]["fix"]


def test_a_file_without_a_clock_is_counted_and_given_no_rate(cli, tmp_path):
    (tmp_path / "a.csv").write_text("head_qw,head_qx,head_qy,head_qz\n" + "1,0,0,0\n" * 7)
    report = nocam.check(tmp_path / "a.csv")
    assert (report.frames, report.seconds, report.sensors[0].rate) == (7, None, None) and "--rate" in str(
        report["rate"]
    )
    (tmp_path / "a.csv").write_text("nothing\n")
    assert cli("check", tmp_path / "a.csv", "--json")[:2] == (2, "")


def test_a_wrong_site_comes_with_the_right_map():
    sides = {"left_shank": "right_shank", "right_shank": "left_shank"}
    quality = Quality(dict.fromkeys(sides, 0.1), dict.fromkeys(sides, 30.0), sides)
    placement, calibration = quality_checks(quality, {"left_shank": "A1", "right_shank": "B2"})
    assert "Left and right" in placement.evidence and '--map "A1=right_shank,B2=left_shank"' in placement.fix
    assert calibration.status == "fail"


def test_a_days_trials_from_one_calibration(cli, day, walk, tmp_path):
    bad, out = tmp_path / "=bad.csv", tmp_path / "out"
    bad.write_text("time,head_qw,head_qx,head_qy,head_qz\n0,1,0,0,oops\n")
    status, _, said = cli("track", day, bad, *MAP, "--calibration", "day-000", "-o", out, "--jobs", 2)
    assert status == 1 and "Wrote 3 of 4 trials" in said
    rows = list(csv.DictReader((out / "summary.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["trial"], row["frames"]) for row in rows] == [
        ("'=bad", "0"), ("day-000", "66"), ("day-001", "120"), ("day-002", "120"),
    ]  # fmt: skip
    assert rows[0]["status"] == "failed" and "oops" in rows[0]["notes"]
    for trial, frames in TRIALS.items():
        assert metrics.global_angles(nocam.load_motion(out / f"{trial}.npz"), walk.cut(frames)).mean() < 14
    one_file = day / "day-000_00B40001.txt"
    alone = nocam.track(day.glob("day-001*"), map=DEVICES, height=1.75, calibration=one_file)
    np.testing.assert_allclose(alone.positions, nocam.load_motion(out / "day-001.npz").positions, atol=1e-5)


def test_a_slash_makes_any_name_a_folder(cli, day, tmp_path):
    assert cli("track", *day.glob("day-000*"), *MAP, "-o", f"{tmp_path}/res.v2/")[0] == 0
    assert (tmp_path / "res.v2" / "day-000.npz").is_file()


def test_mistakes_with_several_trials(cli, day, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    for options, words in (
        (["-o", tmp_path / "a.npz"], "3 different trials"),
        (["-o", tmp_path], "would be overwritten"),
        (["-o", tmp_path / "out", "--calibration", "day-00"], 'Did you mean "day-00'),
        (["-o", tmp_path / "out", "--format", "fbx"], "suffix"),
    ):
        status, _, said = cli("track", day, *MAP, *options)
        assert status == 2 and words in said
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    report = nocam.check(day, map=DEVICES)
    assert [trial.trackable for trial in report.trials] == [True, False, False] and report.frames == 120


def test_radar_files(cli, walk, tmp_path):
    recording = simulate_radar(walk.cut(slice(240)))
    write_radar_table(recording, tmp_path / "a.csv")
    report = json.loads(cli("check", tmp_path / "a.csv", "--json")[1])
    assert (report["kind"], report["frames"]) == ("radar", len(recording))
    assert {one["status"] for one in report["checks"]} == {"pass"} and report["checks"][-1]["name"] == "person"
    with pytest.raises(nocam.NocamError, match="millimetres"):
        nocam.track(replace(recording, points=recording.points * [1000, 1000, 1000, 1, 1]))


@pytest.mark.parametrize(
    ("order", "signs", "failed"),
    [([0, 1, 2], 1, []), ([1, 0, 2], 1, ["axes"]), ([0, 1, 2], -1, ["doppler"]), ([0, 1, 2], 100, ["doppler"])],
)
def test_radar_conventions(rng, order, signs, failed):
    time = np.arange(60) / 10
    away = np.repeat(time, 10)[:, None] * [0, 0.6, 0] + [0, 1.5, 0] + rng.normal(0, 0.1, (600, 3))
    points = np.column_stack([away[:, order], signs * rng.normal(0.6, 0.2, 600), np.ones(600)]).astype(np.float32)
    checks = check_radar(RadarRecording("a.csv", time, points, np.arange(61) * 10))
    assert [check.name for check in checks if check.status == "fail"] == failed
