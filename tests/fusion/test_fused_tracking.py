"""The three shipped models, through files and Python."""

import json
from dataclasses import replace

import numpy as np
import pytest

import nocam
from nocam.body.editing import chain, resample
from nocam.body.metrics import joint_distances
from nocam.body.synthetic import exercise, stroll
from nocam.evaluate.trials import Trials, joined
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.radar.radar_table import write_radar_table
from nocam.formats.radar.ti_uart import write_uart
from nocam.fusion.offline import fuse
from nocam.fusion.simulate import in_the_room
from nocam.imu.faults import TYPICAL
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.radar.offline import track_everyone
from nocam.radar.simulate import facing_radar, simulate_radar
from nocam.runtime.model import SHIPPED

SITES = "pelvis", "left_shank", "right_shank"
NEAR, CLOSE = 0.5, 0.12  # metres, while one arm alone gives points, and on the walk; the IMUs alone are 5 m off
OPTIONS = {"height": 1.75, "radar_height": 1.0}
pytestmark = pytest.mark.filterwarnings("ignore::nocam.NocamWarning")


@pytest.fixture(scope="module")
def truth():
    """Walks up to a spot 2 m before the radar, and raises an arm there."""
    motion = facing_radar(chain([stroll().cut(slice(250)), exercise().cut(slice(200))]))
    return replace(motion, positions=motion.positions - (motion.positions[-1, 0] + [0, 0, 2]) * [1, 0, 1])


@pytest.fixture(scope="module")
def folder(truth, tmp_path_factory):
    """The radar started 0.5 s later, with its clock at 100 s, or at 0 in the capture."""
    folder = tmp_path_factory.mktemp("both")
    write_imu_table(as_reported(simulate_imu(truth, SITES), 1).recording("imu"), folder / "imu.csv")
    radar = simulate_radar(truth.cut(slice(30, None)), distance=None)
    write_radar_table(replace(radar, time=radar.time + 99.5), folder / "radar.csv")
    write_uart(radar, folder / "capture.bin")
    return folder


def astray(places, truth):
    return np.linalg.norm((places - truth.positions[:, 0])[-120:, ::2], axis=-1).mean()


@pytest.mark.parametrize("radar", ["radar.csv", "capture.bin"])
def test_the_command_fuses_two_files(folder, truth, cli, tmp_path, radar):
    options = "--height", 1.75, "--radar-height", 1, "--sites", ",".join(SITES), "-o", tmp_path / "out.npz"
    status, _, said = cli("track", folder / radar, folder / "imu.csv", *options)
    assert status == 0
    offset = float(said.split("Fused with ")[1].split()[0])
    assert offset == pytest.approx(-99.5 if radar == "radar.csv" else 0.5, abs=0.06)
    motion = nocam.load_motion(tmp_path / "out.npz")
    np.testing.assert_allclose(motion.time, truth.time, atol=1e-4)
    assert astray(motion.positions[:, 0], truth) < NEAR
    assert astray(motion.positions[120:300, 0], truth.cut(slice(120, 300))) < CLOSE
    assert motion.sensors.any(0).sum() == 3
    assert np.linalg.norm(np.median(motion.points[:, :3] - motion.positions[motion.point_frames, 0], 0)[::2]) < NEAR


def test_a_model_and_a_rate_go_to_the_sensor_that_they_fit(folder):
    files = folder / "imu.csv", folder / "radar.csv"
    usual = nocam.track(files, **OPTIONS)
    for kind in "imu", "radar", "fusion":
        options = {"model": SHIPPED / f"{kind}.onnx", "rate": 7}
        np.testing.assert_array_equal(nocam.track(files, **OPTIONS, **options).positions, usual.positions)


def test_a_folder_of_outputs_keeps_them_apart_and_check_reports_on_both(folder, cli, tmp_path):
    files = folder / "imu.csv", folder / "radar.csv"
    assert cli("track", *files, "-o", tmp_path, "--jobs", 1)[0] == 0
    assert {path.name for path in tmp_path.glob("*.npz")} == {"imu.npz", "radar.npz"}
    assert "3 different trials" in cli("track", folder, "-o", tmp_path / "all.npz")[2]
    status, printed, _ = cli("check", *files, "--radar-height", 1, "--json")
    assert status == 0
    assert [trial["kind"] for trial in json.loads(printed)["trials"]] == ["imu", "radar"]
    assert "fuses" in printed


def test_stepping_finds_the_wearer(truth):
    slow, radar = resample(truth, 20), simulate_radar(truth, distance=None)
    frames = simulate_imu(truth, SITES, rate=20)
    tracker, places = nocam.FusedTracker(1.75, calibrated=True, mounting=nocam.Mounting(1.0)), []
    assert tracker.registration is None
    for row, time in enumerate(frames.time):
        if row % 2 == 0:
            tracker.see(time, radar.frame(row // 2))
        worn = zip(nocam.SITES, frames.wxyz[row], frames.acceleration[row], strict=True)
        pose = tracker.step(time, {site: sample for site, *sample in worn if site in SITES})
        assert tracker.pose(time) is pose
        places.append(pose.positions[0])
    assert astray(np.array(places)[-40:], slow.cut(slice(-40, None))) < NEAR
    assert abs(tracker.registration.heading) < 0.25 and abs(tracker.registration.delay) < 0.08


def test_live_replays_both_files_and_records_them(folder, truth, tmp_path):
    kept, quick = tmp_path / "raw.nocam", {"speed": np.inf, "say": None}
    poses = [*nocam.Live([folder / "imu.csv", folder / "radar.csv"], record=kept, **quick, **OPTIONS)]
    assert astray(np.array([pose.positions[0] for pose in poses[-120:]]), truth.cut(slice(-120, None))) < NEAR
    np.testing.assert_allclose([*nocam.Live(kept, **quick)][-1].positions, poses[-1].positions, atol=0.02)
    again = nocam.track(kept, height=1.75)
    assert astray(again.positions[-120:, 0], truth.cut(slice(-120, None))) < NEAR


def test_a_rig_files_conventions_are_applied_once(folder, truth, tmp_path):
    frames = as_reported(simulate_imu(truth, SITES), 1)
    write_imu_table(replace(frames, acceleration=frames.acceleration / 0.3048).recording("imu"), tmp_path / "imu.csv")
    (tmp_path / "rig.toml").write_text('[conventions]\nacceleration_unit = "ft/s^2"\n')
    in_feet = nocam.track([tmp_path / "imu.csv", folder / "radar.csv"], rig=tmp_path / "rig.toml", **OPTIONS)
    usual = nocam.track([folder / "imu.csv", folder / "radar.csv"], **OPTIONS)
    assert np.abs(in_feet.positions - usual.positions).mean() < 0.01


def test_on_captured_motion_the_radar_places_the_wearer_and_mends_the_limbs(data):
    clips = [clip.motion.cut(slice(360)) for clip in Trials([data / "mocap/train_cmu.npz"], ["cmu_05", "cmu_08"])]
    truth = in_the_room(joined(clips, 40, 0))
    height, radar = truth.skeleton.height, simulate_radar(truth, distance=None, device="iwr6843isk")
    imu = nocam.track(simulate_imu(truth, SITES, TYPICAL).recording("imu"), height=height, calibrated=True)
    fused = fuse(imu, track_everyone(radar, height))
    assert np.linalg.norm((fused.positions - truth.positions)[:, 0, ::2], axis=-1).mean() < 0.1
    assert joint_distances(fused, truth).mean() < 0.92 * joint_distances(imu, truth).mean()
