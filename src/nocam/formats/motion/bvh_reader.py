"""BVH in, of any rig."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.rig import MAX_JOINTS, Rig
from nocam.body.timing import MAX_FPS
from nocam.errors import NocamError
from nocam.formats.numbers import number_rows, numbers
from nocam.formats.text import open_text

if TYPE_CHECKING:
    from nocam.files import PathLike

MOST_GIGABYTES = 1
_CHANNEL = re.compile("[xyz](position|rotation|scale)")


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3, np.float32))
    channels: dict[str, int] = field(default_factory=dict)
    """The column of each, in the order listed."""


def read_bvh(path: PathLike, rate: float | None = None) -> Rig:
    """`rate` overrules the file's frame time."""
    with open_text(path, MOST_GIGABYTES) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        joints = _hierarchy(lines, path)
        declared, seconds = (_header(lines, name, path) for name in ("Frames", "Frame Time"))
        values = number_rows([*lines], sum(len(joint.channels) for joint in joints), path)
    # Exporters are often one frame off in their count.
    if not len(values) or abs(len(values) - declared) > 1:
        raise NocamError(f"{path} declares {declared:g} frames and holds {len(values)}. Export it again.")
    if rate is None and not 1 / MAX_FPS <= seconds <= 1:
        raise NocamError(f"{path}: the frame time is {seconds:g}. Expected seconds; or give the rate with --rate.")
    fps = rate or (round(1 / seconds) if math.isclose(1 / seconds, round(1 / seconds), rel_tol=2e-4) else 1 / seconds)

    turns, offsets = [], []
    for joint in joints:
        angles = {name[0]: column for name, column in joint.channels.items() if name.endswith("rotation")}
        turns.append(rot.from_euler("".join(angles), np.radians(values[:, list(angles.values())])))
        offsets.append(_offsets(joint, values))
    return Rig.from_local([j.name for j in joints], [j.parent for j in joints], turns, offsets, len(values), fps)


def _offsets(joint: _Joint, values: np.ndarray) -> np.ndarray:
    """Position channels replace the offset. Below the root, some exporters write zeros for "as in the offset"."""
    moved = {"xyz".index(name[0]): column for name, column in joint.channels.items() if name.endswith("position")}
    given = values[:, list(moved.values())]
    if not moved or (joint.parent >= 0 and np.abs(given).max() <= 0.01 * np.abs(joint.offset).max()):
        return joint.offset
    offsets = np.tile(joint.offset, (len(values), 1))
    offsets[:, list(moved)] = given
    return offsets


def _statements(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        for part in re.split(r"(?i)([{}])|(?<=\s)(?=(?:OFFSET|CHANNELS)\s+[-+.\d])", line):
            if part and (words := part.split()):
                yield number, words


def _hierarchy(lines: Iterator[tuple[int, str]], path: PathLike) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints: list[int] = []
    columns = 0
    for number, (first, *rest) in _statements(lines):
        place, word = f"{path}, line {number}", first.lower()
        if word == "motion" and joints and not open_joints:
            return joints
        if word == "root" and joints:
            raise NocamError(f"{place}: a second skeleton starts here. Export one person a file.")
        if word == "root" or (word in ("joint", "end") and open_joints):
            if len(joints) == MAX_JOINTS:
                raise NocamError(f"{place}: more than {MAX_JOINTS} joints. Export the body alone.")
            joints.append(_Joint("" if word == "end" else " ".join(rest), open_joints[-1] if open_joints else -1))
        elif word == "{" and joints:
            open_joints.append(len(joints) - 1)
        elif word == "}" and open_joints:
            open_joints.pop()
        elif word == "offset" and open_joints:
            joints[open_joints[-1]].offset = numbers(rest, 3, place)
        elif word == "channels" and open_joints:
            names = [name.lower() for name in rest[1:]]
            if (
                rest[:1] != [str(len(set(names)))]
                or len(set(names)) < len(names)
                or not all(map(_CHANNEL.fullmatch, names))
            ):
                raise NocamError(f"{place}: expected a count, then that many channels such as Xposition or Zrotation.")
            joints[open_joints[-1]].channels = {name: columns + index for index, name in enumerate(names)}
            columns += len(names)
        elif joints and not word.startswith(("#", "//")):
            raise NocamError(f'{place}: "{first[:40]}" does not belong here. Check the braces of the hierarchy.')
    lacks = "MOTION section" if joints else "ROOT joint in UTF-8 text"
    raise NocamError(f"{path} is not a whole BVH file: it has no {lacks}.")


def _header(lines: Iterator[tuple[int, str]], name: str, path: PathLike) -> float:
    number, line = next(lines, (0, ""))
    label, _, value = line.partition(":")
    place = f"{path}, line {number}" if number else f"{path}, at its end"
    if label.lower().split() != name.lower().split():
        raise NocamError(f'{place}: expected "{name}:" and a number.')
    return float(numbers(value.split(), 1, place, float)[0])
