import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.formats.clock import NoClockError, from_arrivals, from_counter


def test_a_counter_keeps_gaps_and_pauses_at_a_restart():
    time, notes = from_counter("a", np.array([7, 8, 11, 1, 2]), 0.1)
    assert_allclose(time, [0, 0.1, 0.4, 1.4, 1.5])
    assert "starts again" in notes[0]


def test_frames_that_arrive_in_pairs_are_spaced_evenly():
    time, _ = from_arrivals("a", 100 + np.array([0, 1, 60, 61, 120, 121, 180, 181]) / 1000, None)
    assert_allclose(time, 100 + np.arange(8) * 0.03)


def test_steady_arrivals_are_kept():
    arrivals = np.array([1.0, 1.1, 1.21, 1.3, 5.0])
    time, notes = from_arrivals("a", arrivals, None)
    assert (time.tolist(), notes) == (arrivals.tolist(), ())


def test_a_clock_that_is_set_back():
    time, notes = from_arrivals("a", np.array([50, 50.1, 50.2, 3, 3.1]), None)
    assert_allclose(time, [50, 50.1, 50.2, 51.2, 51.3])
    assert "jumps back" in notes[0]


@pytest.mark.parametrize("stamp", [0.0, np.nan])
def test_arrivals_that_are_no_clock(stamp):
    with pytest.raises(NoClockError):
        from_arrivals("a", np.full(3, stamp), None)
    assert_allclose(from_arrivals("a", np.full(3, stamp), 10)[0], [0, 0.1, 0.2])
