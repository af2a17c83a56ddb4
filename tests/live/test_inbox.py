import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nocam.imu.inbox import Inbox
from nocam.imu.recording import ImuSample


def turn_at(time):
    return Rotation.from_rotvec(np.array([1.0, 2.0, -1.0]) * time).as_quat(scalar_first=True)


@pytest.mark.parametrize("rate", [25, 100])
def test_a_steady_turn_goes_on_between_samples_whatever_their_signs(rng, rate):
    inbox = Inbox("head")
    for time in 0.003 + np.arange(rate) / rate:
        inbox.push(ImuSample(time, turn_at(time) * rng.choice([-1, 1]), (0, 0, 9.81)))
    for time in np.arange(0, 1, 0.0041):
        taken = inbox.take(time)
        assert time < 0.05 or np.degrees(2 * np.arccos(min(abs(np.dot(taken[:4], turn_at(time))), 1))) < 0.05
    assert np.isnan(inbox.take(1.1)[0])


def test_a_burst_of_packets_is_not_taken_for_a_quick_turn():
    inbox = Inbox("head")
    for index, arrival in enumerate([0, 0.01, 0.02, 0.03, 0.0499, 0.05]):
        inbox.push(ImuSample(arrival, turn_at(index / 100)))
    assert np.degrees(2 * np.arccos(np.dot(inbox.take(0.059)[:4], turn_at(0.059)))) < 0.3
