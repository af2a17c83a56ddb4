"""Skeletons, rotations, kinematics, motions and their error metrics."""
