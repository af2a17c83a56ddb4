"""Live capture: devices' protocols in, poses out."""
