import pytest

from nocam.body.metrics import global_angles
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SIX_SITES


@pytest.fixture(scope="module")
def sensed(walk):
    return simulate_imu(walk, SIX_SITES)


@pytest.fixture(scope="session")
def ga():
    return lambda estimate, truth: global_angles(estimate, truth).mean()
