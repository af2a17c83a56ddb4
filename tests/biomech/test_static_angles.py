from dataclasses import replace

import numpy as np
import pytest

import nocam
from nocam.body.osim.model import FREEDOMS
from nocam.body.osim.transfer import to_motion
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.motion.mot import write_mot
from nocam.imu.simulate import as_reported, simulate_imu


def test_measured_static_angles_are_kept(model, osim, tmp_path):
    """Someone who cannot straighten a knee, standing at an angle to the laboratory."""
    time, angles = np.arange(40) / 30, {"hip_flexion_r": 20, "knee_angle_r": 35, "pelvis_rotation": 50}
    still = to_motion(model, time, {name: np.full(len(time), np.radians(angles.get(name, 0))) for name in FREEDOMS})
    static, mot = tmp_path / "static.csv", tmp_path / "static.mot"
    write_mot(still, mot)
    write_imu_table(as_reported(simulate_imu(still, "pelvis,right_thigh,right_shank")).recording(""), static)

    def knee(**options):
        motion = nocam.track(static, calibration=static, osim=osim, **options)
        return np.degrees(motion.coordinates["knee_angle_r"].mean())

    assert knee(calibration_angles=mot) == pytest.approx(35, abs=6)
    assert knee() < 15
    write_mot(replace(still, coordinates=still.coordinates | {"knee_angle_r": time}), mot)
    with pytest.raises(nocam.NocamError, match="knee_angle_r changes"):
        knee(calibration_angles=mot)
