"""What animation tools call our joints."""

from __future__ import annotations

from nocam.body.skeleton import JOINT_NAMES
from nocam.errors import unknown

_MIXAMO = {
    "pelvis": "Hips", "spine1": "Spine", "spine2": "Spine1", "spine3": "Spine2", "neck": "Neck", "head": "Head",
    "hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase",
    "collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1",
}  # fmt: skip
_STYLES = {
    "smpl": JOINT_NAMES,
    "mixamo": tuple(
        f"mixamorig:{side.title()}{_MIXAMO[part]}" for side, _, part in (name.rpartition("_") for name in JOINT_NAMES)
    ),
}


def names_in(style: str) -> tuple[str, ...]:
    """The 24 joints' names in a style: "smpl" or "mixamo"."""
    if style.lower() not in _STYLES:
        raise unknown("naming style", style, _STYLES)
    return _STYLES[style.lower()]
