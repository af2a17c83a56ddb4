import numpy as np
import pytest

from nocam.live.clock import DeviceClock, Sequence


@pytest.mark.parametrize("skew", [-2e-4, 0, 2e-4])
@pytest.mark.parametrize("jump", [0, -500, 500])
def test_stamps_land_on_our_clock_through_skew_jitter_and_a_jump(rng, skew, jump):
    true, clock, errors = np.arange(0, 200, 0.01), DeviceClock(), []
    stamps = 1e6 + true * (1 + skew) + jump * (true > 100)
    for time, stamp, arrival in zip(true, stamps, true + rng.exponential(0.003, len(true)), strict=True):
        clock.hear(arrival, stamp, stamp)
        errors.append(stamp + clock.offset - time)
    assert np.abs(errors)[(true > 1) & ((true < 100) | (true > 102))].max() < 0.002
    assert clock.delay == 0


def test_a_stall_of_the_network_moves_no_stamp():
    clock = DeviceClock()
    for time in np.arange(0, 5, 0.01):
        clock.hear(4 if 2 < time < 4 else time, time, time)
        assert abs(clock.offset) < 0.003


def test_the_delay_covers_a_batch_but_not_one_straggler():
    clock = DeviceClock()
    for second in range(1, 15):
        clock.hear(second + 0.15 * (second == 9), second - 0.99, second)
    assert 0.99 < clock.delay < 1.05


def test_loss_is_the_share_of_missing_numbers(rng):
    link = Sequence()
    assert all(link.accept(number) for number in range(3000) if rng.random() > 0.2)
    assert link.loss == pytest.approx(0.2, abs=0.05)
