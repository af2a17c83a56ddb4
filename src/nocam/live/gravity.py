"""From the accelerations that devices send to what an accelerometer feels, one sample at a time.

Plain floats: NumPy takes ten times as long over one vector.
"""

from __future__ import annotations

from collections.abc import Sequence

from nocam.imu.recording import GRAVITY


def in_sensor_axes(wxyz: Sequence[float], world: Sequence[float]) -> list[float]:
    (w, x, y, z), (a, b, c) = wxyz, world
    u, v, t = 2 * (b * z - c * y), 2 * (c * x - a * z), 2 * (a * y - b * x)
    return [a + w * u + v * z - t * y, b + w * v + t * x - u * z, c + w * t + u * y - v * x]


def with_gravity(wxyz: Sequence[float], free: Sequence[float] = (0, 0, 0)) -> list[float]:
    """`free` is in sensor axes. Without it, this is what a still sensor feels."""
    x, y, z = in_sensor_axes(wxyz, (0, 0, GRAVITY))
    return [x + free[0], y + free[1], z + free[2]]
