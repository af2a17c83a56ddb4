from dataclasses import replace

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import standing
from nocam.body.keypoint_shape import TO_LIMBS, named, stature
from nocam.body.keypoints import keypoints
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.body.synthetic import exercise
from nocam.errors import NocamError
from nocam.radar.axes import world_from_radar
from nocam.radar.devices import DEVICES, Device
from nocam.radar.kinect import as_kinect
from nocam.radar.recording import Mounting
from nocam.radar.scattering import detect
from nocam.radar.simulate import facing_radar, simulate_radar

STILL = standing(Skeleton.from_height(), 3, 30)


def test_a_still_body_returns_nothing():
    recording = simulate_radar(STILL)
    assert len(recording) == 31 and len(recording.points) == 0


def test_doppler_is_positive_moving_away():
    away = replace(STILL, positions=STILL.positions - STILL.time[:, None, None] * rot.Z)
    assert 0.7 < np.median(simulate_radar(away, distance=4).points[:, 3]) < 1.1


def test_points_lie_on_the_person_at_any_mounting():
    mounting = Mounting(2.0, tilt=0.3, pan=1.0)
    recording = simulate_radar(exercise(), mounting=mounting, distance=3)
    x, y, z = np.median(recording.points[:, :3] @ world_from_radar(0.3, 1.0).T, axis=0)
    assert np.allclose([x, z], [-3 * np.sin(1), -3 * np.cos(1)], atol=0.2) and 1 < y + 2 < 1.7


def test_the_seed_decides():
    first, again, other = (simulate_radar(exercise(), seed=seed).points for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first[:50], other[:50])


def test_anyone_is_turned_to_face_the_radar():
    rotations = STILL.rotations.copy()
    rotations[:, 0] = rot.about(rot.Y, 2.0)
    aside = Motion.from_rotations(STILL.skeleton, STILL.time, rotations, STILL.positions[:, 0] + [5, 0, 7])
    assert np.allclose(facing_radar(aside, 2.5).positions, STILL.positions - 2.5 * rot.Z, atol=1e-4)
    with pytest.raises(NocamError, match="distance"):
        facing_radar(aside, -1)


EXACT = Device(azimuth_noise=0, elevation_noise=0, elevation_bias=0, multipath=0, flutter=0)


def seen(moving, speed, turn=0.0, device=EXACT):
    """The points of a body at 2 m, with one hand held before the chest, of which only some keypoints move."""
    body = keypoints(STILL.positions[0])
    body[named("left_elbow", "left_wrist")] = [[0.08, 1.25, 0.25], [0, 1.25, 0.3]]
    places = np.tile(rot.rotate(rot.about(rot.Y, turn), body) - [0, 1.25, 2], (200, 1, 1))
    velocity = np.zeros_like(places)
    velocity[:, moving, 2] = -speed
    return detect(places, velocity, device, np.random.default_rng(0))[1]


def test_only_the_moving_part_is_seen_and_the_trunk_can_hide_it():
    before, behind = seen(named("left_wrist"), 0.5), seen(named("left_wrist"), 0.5, np.pi)
    assert np.allclose(np.median(before[:3], 1), [0, 0, -1.72], atol=0.06)
    assert behind[4].sum() < 0.3 * before[4].sum()


def test_slower_motion_gives_fewer_points_and_too_fast_a_speed_wraps():
    counts = [seen(slice(None), speed).shape[1] for speed in (0.005, 0.03, 0.3)]
    assert 0 <= counts[0] < counts[1] < counts[2]
    assert abs(np.median(seen(slice(None), 4.0)[3]) - (4.0 - 16 * EXACT.doppler_step)) < 0.3


def test_ghosts_lie_behind_the_person():
    plain, haunted = (seen(slice(None), 0.5, device=replace(EXACT, multipath=share)) for share in (0, 0.2))
    assert np.linalg.norm(plain[:3], axis=0).max() < 2.6 < np.quantile(np.linalg.norm(haunted[:3], axis=0), 0.95)


@pytest.mark.parametrize("name", DEVICES)
def test_each_device_keeps_to_its_own_steps(name):
    recording, device = simulate_radar(exercise(), device=name.upper()), DEVICES[name]
    steps = recording.points[:, 3] / device.doppler_step
    assert np.allclose(steps, steps.round(), atol=1e-3) and 15 < np.diff(recording.starts).max() <= device.most_points


def test_an_unknown_device_is_refused():
    with pytest.raises(NocamError, match="iwr1443"):
        simulate_radar(STILL, device="iwr1433")


def test_a_kinects_keypoints_keep_the_stature_and_the_limbs_directions():
    ours = keypoints(exercise(1.8).positions[::40])
    theirs, limbs = as_kinect(ours), named("knee", "ankle", "elbow", "wrist") - 1
    assert np.allclose(stature(theirs), 1.8, atol=0.05) and np.abs(theirs - ours).max() < 0.16
    assert np.allclose(*(rot.normalise((TO_LIMBS @ one)[:, limbs]) for one in (ours, theirs)), atol=1e-4)
