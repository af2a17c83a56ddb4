from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import nocam
from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.keypoint_metrics import pelvis_aligned
from nocam.body.keypoints import keypoints
from nocam.body.motion import Motion
from nocam.body.synthetic import exercise, stroll
from nocam.cli import app
from nocam.errors import NocamError, NocamWarning
from nocam.formats.radar.radar_table import write_radar_table
from nocam.radar.axes import LEVEL, turned, world_from_radar
from nocam.radar.offline import track_and_mount, track_everyone, track_radar
from nocam.radar.recording import Mounting, RadarRecording
from nocam.radar.simulate import facing_radar, simulate_radar
from nocam.radar.tracker import RadarTracker


@pytest.fixture(scope="module")
def truth():
    return resample(facing_radar(exercise(1.75)), 10)


@pytest.fixture(scope="module")
def recording(truth):
    return simulate_radar(truth)


@pytest.fixture(scope="module")
def tracked(recording):
    return track_radar(recording, 1.75)


def error(motion, truth):
    return pelvis_aligned(keypoints(motion.positions), keypoints(truth.positions)).mean()


def of_clouds(clouds, time=None):
    time = np.arange(len(clouds)) / 10 if time is None else time
    return RadarRecording("made", time, np.concatenate(clouds), np.cumsum([0, *map(len, clouds)]), Mounting(1.0))


def clouds_of(recording):
    return [recording.frame(frame) for frame in range(len(recording))]


def test_the_demo_is_tracked_better_than_by_not_moving():
    truth = resample(facing_radar(exercise(1.75, lively=True)), 10)
    tracked = track_radar(simulate_radar(truth), 1.75)
    assert error(tracked, truth) < 0.8 * error(truth.cut(slice(1)), truth)
    assert np.linalg.norm(tracked.positions[:, 0] - truth.positions[:, 0], axis=-1).mean() < 0.1


def test_follows_a_simulated_exercise(tracked, truth):
    assert error(tracked, truth) < 0.95 * error(truth.cut(slice(1)), truth)
    assert np.linalg.norm(tracked.positions[:, 0] - truth.positions[:, 0], axis=-1).mean() < 0.25
    assert tracked.present[10:].all() and not any("unlike" in note for note in tracked.notes)
    rebuilt = Motion.from_rotations(tracked.skeleton, tracked.time, tracked.rotations, tracked.positions[:, 0])
    assert np.allclose(rebuilt.positions, tracked.positions, atol=1e-4)


@pytest.mark.filterwarnings("ignore::nocam.errors.NocamWarning")
@pytest.mark.parametrize("mounting", [Mounting(1.0), Mounting(None, 0.1, 0.5)])
def test_stepping_equals_the_batched_path(recording, mounting):
    clouds = clouds_of(recording)
    elsewhere = [points + np.float32([1.5, 2, 0, 0, 0]) for points in clouds[50:]]
    whole = replace(of_clouds([*clouds, *[clouds[0][:0]] * 20, *clouds[40:], *elsewhere]), mounting=mounting)
    (first, second), tracker = track_everyone(whole, 1.8), RadarTracker(1.8, mounting)
    for *both, time, points in zip(first, second, whole.time, clouds_of(whole), strict=True):
        poses = tracker.step(time, points)
        for pose, expected in zip(poses, [one for one in both if one.present], strict=True):
            assert pose.person == expected.person
            for name in "keypoints", "positions", "uncertainty":
                assert np.allclose(getattr(pose, name), getattr(expected, name), atol=1e-3), name


def test_the_mounting_is_applied_exactly_once(recording, tracked):
    mounting = Mounting(1.0, tilt=0.3)
    seen = turned(recording.points, world_from_radar(0.3).T @ LEVEL)
    lifted = recording.points + np.float32([0, 0, 1, 0, 0])
    for variant, given in [
        (replace(recording, points=seen, mounting=mounting), None),
        (replace(recording, points=seen, mounting=Mounting(2.5)), mounting),
        (replace(recording, points=lifted, mounting=mounting, floor_referenced=True), None),
        (replace(recording, points=lifted, mounting=mounting, floor_referenced=True), mounting),
    ]:
        motion = track_radar(variant, 1.75, given)
        assert np.allclose(motion.keypoints, tracked.keypoints, atol=1e-3)
        assert np.allclose(motion.points, tracked.points, atol=1e-4)
    x, y, z = recording.points[:, :3].T
    assert np.allclose(tracked.points[:, :3], np.column_stack([x, z + 1, -y]), atol=1e-5)


def test_tilt_looks_down_and_pan_looks_left():
    assert np.allclose(world_from_radar(np.pi / 2) @ [0, 1, 0], [0, -1, 0], atol=1e-6)
    assert np.allclose(world_from_radar(0, np.pi / 2) @ [0, 1, 0], [-1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("height", [0.7, 1.9])
def test_an_unknown_radar_height_is_estimated_and_reported(truth, height):
    blind = replace(simulate_radar(truth, mounting=Mounting(height)), mounting=None)
    motion, found = track_and_mount(blind, None, None, None)
    assert abs(found.height - height) < 0.25
    assert any(f"{found.height:.2f} m" in note for note in motion.notes)


def test_the_intensity_scale_does_not_matter(recording, tracked):
    louder = replace(recording, points=recording.points * np.float32([1, 1, 1, 1, 3000]))
    assert np.allclose(track_radar(louder, 1.75).keypoints, tracked.keypoints, atol=1e-3)


@pytest.mark.parametrize("change", ["25 Hz", "few points", "no Doppler or intensity", "far and aside"])
def test_other_devices_and_places(truth, change):
    if change == "far and aside":
        truth = facing_radar(truth, 3.5, 0.3)
    made = simulate_radar(truth, 25 if change == "25 Hz" else 10, distance=None)
    if change == "few points":
        made = of_clouds([points[::4] for points in clouds_of(made)])
    if change == "no Doppler or intensity":
        made.points[:, 3:] = np.nan
    motion = resample(track_radar(made, 1.75), 10)
    truth = truth.cut(slice(len(motion)))
    assert error(motion, truth) < 0.14 and np.isfinite(motion.points).all()
    assert np.linalg.norm(motion.positions[:, 0] - truth.positions[:, 0], axis=-1).mean() < 0.45


def test_an_empty_room_gives_no_skeleton():
    assert RadarTracker().step(0, []) == []
    motion = track_radar(of_clouds([np.zeros((0, 5), np.float32)] * 20))
    assert not motion.present.any() and "nobody" in motion.notes[0]
    assert all(np.isfinite(array).all() for array in motion.per_frame().values())


def test_someone_still_is_held_through_a_gap_with_growing_uncertainty(recording):
    clouds = clouds_of(recording)[:50]
    motion = track_radar(of_clouds([*clouds, clouds[0][:0]], np.append(np.arange(50) / 10, 100)))
    assert np.allclose(np.diff(motion.time), 0.1)
    assert motion.present[50:600].all() and not motion.present[700:].any()
    assert np.array_equal(motion.keypoints[60], motion.keypoints[500])
    assert (motion.uncertainty[500, 1:] > motion.uncertainty[60, 1:]).all()


def test_unfamiliar_input_is_named_and_less_certain(recording, tracked):
    flat = replace(recording, points=recording.points * np.float32([1, 1, 0, 1, 1]))
    motion = track_radar(flat, 1.75)
    assert any("unlike" in note and "vertical spread" in note for note in motion.notes)
    assert motion.uncertainty[30:].mean() > 1.5 * tracked.uncertainty[30:].mean()
    tracker = RadarTracker(mounting=Mounting(1.0))
    with pytest.warns(NocamWarning, match="unlike") as caught:
        for time, points in zip(flat.time, clouds_of(flat), strict=True):
            tracker.step(time, points)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_broken_values_never_reach_the_output(recording, rng):
    points = recording.points.copy()
    spoiled = rng.random(points.shape) < 0.05
    points[spoiled] = rng.choice([np.nan, np.inf, -np.inf, 3e38, -1, 0], spoiled.sum())
    motion = track_radar(replace(recording, points=points))
    assert motion.present.any()
    assert all(np.isfinite(array).all() for array in (*motion.per_frame().values(), motion.points))


def test_a_single_frame(recording):
    assert track_radar(of_clouds([recording.frame(9)])).present.tolist() == [True]


def test_bad_input_is_refused():
    tracker = RadarTracker()
    tracker.step(1, np.zeros((2, 3)))
    for message, time, points in [
        ("ascend", 1, []), ("ascend", np.nan, []), ("shape", 2, np.zeros((4, 7))), ("numbers", 2, [["a"]]),
    ]:  # fmt: skip
        with pytest.raises(NocamError, match=message):
            tracker.step(time, points)
    with pytest.raises(NocamError, match=r"give 1\.75"):
        RadarTracker(175)
    with pytest.raises(NocamError, match="tilt"):
        RadarTracker(mounting=Mounting(1, tilt=15))


def test_two_people_get_a_file_each(tmp_path):
    truth = resample(exercise(1.75, lively=True), 10)
    places = [facing_radar(truth, distance, pan) for distance, pan in ((2.2, 0.45), (2.8, -0.4))]
    clouds = [clouds_of(simulate_radar(one, distance=None, seed=seed)) for seed, one in enumerate(places)]
    write_radar_table(of_clouds([np.vstack(both) for both in zip(*clouds, strict=True)]), tmp_path / "two.csv")
    CliRunner().invoke(
        app, ["track", str(tmp_path / "two.csv"), "-o", str(tmp_path / "out.npz")], catch_exceptions=False
    )
    people = [nocam.load_motion(tmp_path / name) for name in ("out.npz", "out-person2.npz")]
    assert {one.person for one in people} == {0, 1}
    for found, true in zip(sorted(people, key=lambda one: one.positions[-1, 0, 0]), places, strict=True):
        assert found.present.mean() > 0.5 and np.abs(found.positions[:, 0] - true.positions[0, 0]).max() < 0.8
    assert "2 people" in nocam.track(tmp_path / "two.csv").notes[-1]


def test_follows_someone_who_walks_a_curve():
    truth = resample(facing_radar(stroll(), 3.5), 10)
    motion = track_radar(simulate_radar(truth, distance=None), 1.75)
    walking = np.linalg.norm(np.gradient(truth.positions[:, 0], axis=0), axis=-1) > 0.05
    turn = rot.heading(motion.rotations[walking, 0]) - rot.heading(truth.rotations[walking, 0])
    assert np.median(np.cos(turn)) > 0.85
    assert np.linalg.norm(motion.positions[walking, 0] - truth.positions[walking, 0], axis=-1).mean() < 0.25


@pytest.mark.parametrize("device", ["iwr1443", "iwr6843isk"])
@pytest.mark.parametrize(("distance", "too_near"), [(0.5, True), (0.65, True), (1, False), (3, False)])
def test_someone_too_near_is_warned_of(truth, device, distance, too_near):
    notes = track_radar(simulate_radar(truth.cut(slice(50)), distance=distance, device=device)).notes
    warnings = [note for note in notes if "unlike" in note]
    assert len(warnings) == too_near and all("distance" in note for note in warnings)
