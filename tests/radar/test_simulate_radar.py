from dataclasses import replace

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import standing
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.body.synthetic import exercise
from nocam.errors import NocamError
from nocam.radar.axes import world_from_radar
from nocam.radar.recording import Mounting
from nocam.radar.simulate import facing_radar, simulate_radar

STILL = standing(Skeleton.from_height(), 3, 30)


def test_a_still_body_returns_nothing():
    recording = simulate_radar(STILL)
    assert len(recording) == 31 and len(recording.points) == 0


def test_doppler_is_positive_moving_away():
    away = replace(STILL, positions=STILL.positions - STILL.time[:, None, None] * rot.Z)
    assert 0.85 < simulate_radar(away, distance=4).points[:, 3].mean() < 1.05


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
