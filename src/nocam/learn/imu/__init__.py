"""The IMU recipes."""
