"""Body-worn inertial sensors: recordings, calibration, simulation and tracking."""
