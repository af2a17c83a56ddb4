"""glTF 2.0 out, as .glb or .gltf: the mannequin, skinned and animated, in metres."""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.mannequin import COLOUR, Mannequin
from nocam.body.presence import last_seen, presence
from nocam.body.skeleton import JOINT_NAMES
from nocam.errors import NocamError
from nocam.files import atomic_write
from nocam.formats.motion.sources import describe

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike

MAX_FRAMES = 10_000_000
"""A .glb states its length in 32 bits."""
_COMPONENTS = {"uint16": 5123, "float32": 5126}
_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_VERTICES, _INDICES = 34962, 34963
_HIDDEN = 1e-4
"""The scale of a body that is not there. At zero, importers cannot recover the bones' rotations."""


class _Buffer:
    """The binary data of a file, and the entries that describe it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, values: np.ndarray, target: int | None = None, bounds: bool = False) -> int:
        """Store the values and give the number of their accessor."""
        array = np.ascontiguousarray(values, "<f4" if values.dtype.kind == "f" else "<u2")
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes}
        accessor = {
            "bufferView": len(self.views),
            "componentType": _COMPONENTS[array.dtype.name],
            "type": _TYPES[array.shape[1:]],
            "count": len(array),
        }
        if bounds:
            accessor.update(min=np.ravel(array.min(0)).tolist(), max=np.ravel(array.max(0)).tolist())
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        self.views.append(view | ({"target": target} if target else {}))
        self.accessors.append(accessor)
        return len(self.accessors) - 1


def write_gltf(motion: Motion, path: PathLike, names: Sequence[str] = JOINT_NAMES) -> None:
    """At rest the figure stands on the floor in a T-pose. Where nobody is present, it shrinks to nothing."""
    if len(motion) > MAX_FRAMES:
        raise NocamError(f"{path}: {len(motion)} frames are more than glTF holds ({MAX_FRAMES}). Lower --fps.")
    skeleton, mannequin, buffer = motion.skeleton, Mannequin.of(motion.skeleton), _Buffer()
    lift = -skeleton.lowest(mannequin.joints) * rot.Y
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": (skeleton.offsets[joint] if joint else lift).tolist()}
        for joint, name in enumerate(names)
    ]
    for joint, parent in enumerate(skeleton.parents[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    unbind = np.tile(np.eye(4), (len(names), 1, 1))
    unbind[:, 3, :3] = -(mannequin.joints + lift)  # matrices are stored column by column
    armature, body = len(names), len(names) + 1
    nodes += [
        {"name": "Armature", "children": [0], "extras": {"nocam_sources": describe(motion, names)}},
        {"name": "Mannequin", "mesh": 0, "skin": 0},
    ]
    linear = [(channel / 255) ** 2.2 for channel in COLOUR]
    surface = {"baseColorFactor": [*linear, 1], "metallicFactor": 0, "roughnessFactor": 0.6}
    document = {
        "asset": {"version": "2.0", "generator": "nocam"},
        "scene": 0,
        "scenes": [{"nodes": [armature, body]}],
        "nodes": nodes,
        "meshes": [{"name": "Mannequin", "primitives": [_primitive(mannequin, lift, buffer)]}],
        "materials": [{"name": "Mannequin", "pbrMetallicRoughness": surface}],
        "skins": [{"name": "Armature", "joints": list(range(len(names))), "inverseBindMatrices": buffer.add(unbind)}],
        "animations": [{"name": Path(path).stem, **_animation(motion, buffer)}],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
    }
    stored: dict[str, Any] = {"byteLength": len(buffer.data)}
    if as_text := Path(path).suffix.lower() == ".gltf":
        stored["uri"] = "data:application/octet-stream;base64," + base64.b64encode(buffer.data).decode()
    text = json.dumps(document | {"buffers": [stored]}, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    with atomic_write(path) as file:
        file.writelines([text] if as_text else _container(text, buffer.data))


def _primitive(mannequin: Mannequin, lift: np.ndarray, buffer: _Buffer) -> dict[str, Any]:
    bones = np.argsort(-mannequin.weights, axis=1)[:, :4]
    weights = np.take_along_axis(mannequin.weights, bones, axis=1)
    attributes = {
        "POSITION": buffer.add(mannequin.vertices + lift, _VERTICES, bounds=True),
        "NORMAL": buffer.add(mannequin.normals, _VERTICES),
        "JOINTS_0": buffer.add(bones * (weights > 0), _VERTICES),
        "WEIGHTS_0": buffer.add(weights, _VERTICES),
    }
    return {"attributes": attributes, "indices": buffer.add(mannequin.faces.ravel(), _INDICES), "material": 0}


def _animation(motion: Motion, buffer: _Buffer) -> dict[str, Any]:
    shown, present = last_seen(motion), presence(motion)
    time = buffer.add(motion.time - float(motion.time[0]), bounds=True)
    tracks = [(0, "translation", buffer.add(motion.positions[shown, 0].astype(np.float32)), "LINEAR")]
    for joint in range(motion.rotations.shape[1]):
        wxyz = rot.continuous(rot.normalise(motion.rotations[shown, joint]))
        tracks.append((joint, "rotation", buffer.add(np.roll(wxyz, -1, axis=-1)), "LINEAR"))
    if not present.all():
        tracks.append((0, "scale", buffer.add(np.where(present[:, None], np.ones(3), _HIDDEN)), "STEP"))
    return {
        "samplers": [{"input": time, "output": values, "interpolation": mode} for _, _, values, mode in tracks],
        "channels": [
            {"sampler": sampler, "target": {"node": node, "path": changed}}
            for sampler, (node, changed, _, _) in enumerate(tracks)
        ],
    }


def _container(text: bytes, data: bytearray) -> list[bytes | bytearray]:
    """The pieces of a .glb: a header, then two chunks that each start with their length and kind."""
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    return [header, text, struct.pack("<I4s", len(data), b"BIN\0"), data]
