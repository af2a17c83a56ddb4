"""IMU recordings: our table, vendors' exports, and the rig file that describes them."""
