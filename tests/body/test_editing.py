from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam import Motion, NocamError, Skeleton
from nocam.body import rotations as rot
from nocam.body.contacts import clearance, foot_contacts
from nocam.body.editing import chain, resample, retarget, standing
from nocam.body.timing import even_times


def test_resampling_a_steady_spin_gives_the_closed_form():
    def spin(time):
        rotations = np.tile(rot.IDENTITY, (len(time), 24, 1))
        rotations[:, 0] = rot.about(rot.Y, 3 * time)
        return Motion.from_rotations(Skeleton.from_height(), time, rotations, np.outer(time, [1, 0, 0.5]))

    resampled = resample(spin(5 + np.arange(91) / 30), 100)
    assert_allclose(resampled.time, 5 + np.arange(301) / 100)
    assert_allclose(resampled.positions, spin(resampled.time).positions, atol=1e-4)


def test_resampling_never_blends_a_person_with_nobody(walk):
    present = walk.time < 5
    positions = np.where(present[:, None, None], walk.positions, 0)
    resampled = resample(replace(walk, positions=positions, present=present), 250)
    assert resampled.positions[resampled.present, 0, 1].min() > 0.9


def test_limits_on_rate_and_length():
    with pytest.raises(NocamError, match="limit"):
        even_times(0, 1e9, 100)
    with pytest.raises(NocamError, match="frame rate"):
        even_times(0, 1, 0)


def test_retargeting_scales_travel_and_keeps_the_feet_down(walk):
    child = retarget(walk, Skeleton.from_height(1.25))
    assert_allclose(child.rotations, walk.rotations)
    assert_allclose(child.positions, walk.positions * 1.25 / 1.75, atol=0.02)
    assert_allclose(np.median(child.skeleton.lowest(child.positions)), 0, atol=1e-3)


def test_clearance_is_the_height_of_a_jump_from_any_floor():
    still = standing(Skeleton.from_height(), 2, 100)
    flight = np.maximum(0.3 - 9.81 / 2 * (still.time - 1) ** 2, 0)
    jump = replace(still, positions=still.positions + (flight + 0.4)[:, None, None] * rot.Y)
    # At the top of the jump the body is slow, and must not count as borne.
    assert_allclose(clearance(jump), flight, atol=0.02)
    assert foot_contacts(jump.positions, 100)[[10, 85, 190]].all(1).tolist() == [True, False, True]


def test_chained_motions_join_smoothly_and_stay_above_the_floor(walk):
    stretch = walk.cut(slice(150, 400))
    joined = chain([stretch, resample(stretch, 100), stretch])
    assert joined.fps == pytest.approx(60)
    assert len(joined) == pytest.approx(3 * 250 + 2 * 59, abs=1)

    def acceleration(motion):
        return np.linalg.norm(np.diff(motion.positions, 2, axis=0), axis=-1).max()

    assert acceleration(joined) < 2 * acceleration(stretch)
    assert joined.skeleton.lowest(joined.positions).min() > -0.02
    assert_allclose(joined.rotations[-1, 1:], stretch.rotations[-1, 1:], atol=1e-5)
