"""The poses in which a wearer can stand to calibrate."""

from __future__ import annotations

from nocam.errors import unknown

POSES = {"arms-down": "standing upright with the arms down", "t-pose": "standing in a T-pose"}


def pose_name(pose: str) -> str:
    plain = pose.strip().lower().replace("_", "-").replace(" ", "-")
    if plain not in POSES:
        raise unknown("pose", pose, POSES)
    return plain
