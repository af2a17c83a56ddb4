"""The Virtual Motion Capture protocol: OSC over UDP, in Unity's left-handed axes and humanoid bone names."""

from __future__ import annotations

import socket
from collections.abc import Sequence

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from nocam.body.motion import Pose
from nocam.body.skeleton import JOINT_NAMES
from nocam.live.address import Address

PORT = 39539
_UNITY = {
    "pelvis": "Hips", "spine1": "Spine", "spine2": "Chest", "spine3": "UpperChest", "neck": "Neck", "head": "Head",
    "collar": "Shoulder", "shoulder": "UpperArm", "elbow": "LowerArm", "wrist": "Hand",
    "hip": "UpperLeg", "knee": "LowerLeg", "ankle": "Foot", "foot": "Toes",
}  # fmt: skip
BONES = tuple(
    side.title() + _UNITY[part] for side, _, part in (name.rpartition("_") for name in JOINT_NAMES) if part in _UNITY
)
"""For all joints but the last two, the palms."""
_MIRROR = np.array([-1, 1, 1, 1, -1, -1, 1], np.float32)  # X points to the right there: position, then x y z w
_FIRST_BUNDLE = 10  # bones; all in one would pass 1500 bytes


def _message(address: str, *arguments: str | int | float) -> OscMessage:
    builder = OscMessageBuilder(f"/VMC/Ext/{address}")
    for argument in arguments:
        builder.add_arg(argument)
    return builder.build()


def _bundle(messages: Sequence[OscMessage]) -> bytes:
    builder = OscBundleBuilder(IMMEDIATELY)
    for message in messages:
        builder.add_content(message)
    return builder.build().dgram


class Vmc:
    """The two bundles are built once, and each frame writes its numbers into them: 20 times quicker than building."""

    def __init__(self, address: Address) -> None:
        address.allow("fps")
        self._receiver = address.endpoint(PORT)
        if self._receiver[0] == "0.0.0.0" or not self._receiver[1]:
            raise address.error(f"Expected the machine and port that show the avatar, as in vmc://127.0.0.1:{PORT}.")
        rest = (0.0,) * 6 + (1.0,)
        clock, bones = _message("T", 0.0), [_message("Bone/Pos", name, *rest) for name in BONES]
        first = _bundle([clock, _message("OK", 1), _message("Root/Pos", "root", *rest), *bones[:_FIRST_BUNDLE]])
        both, self._split = first + _bundle(bones[_FIRST_BUNDLE:]), len(first)
        self._bytes = bytearray(both)
        self._floats = np.frombuffer(self._bytes, ">f4")
        self._clock, *ends = ((both.index(message.dgram) + message.size) // 4 - 1 for message in (clock, *bones))
        self._places = np.array(ends)[:, None] + np.arange(-6, 1)
        self._values = np.empty((len(BONES), 7), np.float32)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def send(self, poses: Sequence[Pose], instant: float) -> None:
        pose, values = poses[0], self._values
        values[:, :3], values[0, :3] = pose.skeleton.offsets[: len(BONES)], pose.positions[0]
        values[:, 3:6], values[:, 6] = pose.rotations[: len(BONES), 1:], pose.rotations[: len(BONES), 0]
        self._floats[self._places], self._floats[self._clock] = values * _MIRROR, instant
        try:
            self._socket.sendto(self._bytes[: self._split], self._receiver)
            self._socket.sendto(self._bytes[self._split :], self._receiver)
        except OSError:  # a full buffer, or a network that is down for now: the next frame replaces this one
            pass

    def close(self) -> None:
        self._socket.close()
