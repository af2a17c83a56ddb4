"""Readers and writers, one module a file format.

The ways in are `recordings` (with `trials` and `recognition`), `motion_inputs` and `motions`. The formats lie in `imu`,
`radar`, `motion` and `datasets`. The other modules here are nocam's own files, and what all readers share.
"""
