"""Acclaim's pair of files: a skeleton (.asf) and its motion (.amc)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nocam.body import rotations as rot
from nocam.body.rig import MAX_JOINTS, Rig
from nocam.errors import NocamError
from nocam.formats.numbers import number_rows, numbers
from nocam.formats.text import open_text

_MOST_GIGABYTES = 1
_CMU_RATE = 120
_Fields = dict[str, tuple[str, list[str]]]
"""By keyword: its place in the file, and the words after it."""


@dataclass
class _Skeleton:
    bones: dict[str, _Fields] = field(default_factory=lambda: {"root": {}})
    children: dict[str, list[str]] = field(default_factory=dict)
    units: _Fields = field(default_factory=dict)
    name: str = ""


def read_amc(path: Path, rate: float | None = None) -> tuple[Rig, list[str]]:
    """The motion on the skeleton that lies beside it, and what was assumed."""
    asf = _skeleton_file(path)
    skeleton, notes = _read_asf(asf), [f"Skeleton: {asf.name}."]
    frames, rows, header = _read_frames(path)
    if rate is None and "samples-per-second" in header:
        place, words = header["samples-per-second"]
        rate = float(numbers(words, 1, place)[0])
    if rate is None:
        if skeleton.name != "vicon" or skeleton.units.get("length", ("", []))[1] != ["0.45"]:
            raise NocamError(f"{path} does not state its frame rate. Give it with --rate (to simulate: --motion-rate).")
        rate = _CMU_RATE
        notes.append(f"Read at {rate} Hz, the CMU database's rate. Check its catalogue: a few takes are at 60 Hz.")
    if stray := rows.keys() - skeleton.bones.keys():
        raise NocamError(f'{path} moves "{min(stray)[:40]}", which {asf.name} lacks. Put its own skeleton beside it.')

    asf_unit = np.float32(1 if skeleton.units.get("angle", ("", []))[1] == ["rad"] else np.pi / 180)
    amc_unit = (
        np.float32(1 if "radians" in header else np.pi / 180) if header.keys() & {"radians", "degrees"} else asf_unit
    )
    joints: list[tuple[str, int, np.ndarray, np.ndarray]] = []
    waiting = [("root", -1, np.zeros(3, np.float32))]
    while waiting:
        name, parent, offset = waiting.pop()
        if name not in skeleton.bones or len(joints) > 2 * len(skeleton.bones):
            raise NocamError(f'{asf}: the hierarchy is no tree of its bones at "{name[:40]}". Check that section.')
        bone = skeleton.bones[name]
        dofs = bone.get("order" if name == "root" else "dof", ("", []))[1]
        if dofs and len(rows[name]) != frames:
            raise NocamError(f"{path}: {name} is in {len(rows[name])} of {frames} frames. Export it fully specified.")
        values = number_rows(rows[name], len(dofs), path) if dofs else np.zeros((frames, 0), np.float32)
        angles = {dof[1]: column for column, dof in enumerate(dofs) if dof in ("rx", "ry", "rz")}
        axes = _axes(bone, asf_unit)
        turn = rot.multiply(axes, _euler("".join(angles), values[:, list(angles.values())] * amc_unit))
        if name == "root":
            offset = values @ np.array([[dof == f"t{axis}" for axis in "xyz"] for dof in dofs], np.float32).reshape(
                -1, 3
            )
        joints.append((name, parent, rot.multiply(turn, rot.inverse(axes)), offset))
        tip = np.zeros(3, np.float32) if name == "root" else _tip(bone, name, asf)
        waiting += [(child, len(joints) - 1, tip) for child in skeleton.children.get(name, [])]
        if not skeleton.children.get(name):
            joints.append(("", len(joints) - 1, rot.IDENTITY, tip))
    names, parents, turns, offsets = map(list, zip(*joints, strict=True))
    return Rig.from_local(names, parents, turns, offsets, frames, rate), notes


def _euler(order: str, radians: np.ndarray) -> np.ndarray:
    """Acclaim turns about fixed axes, in the order listed."""
    return rot.from_euler(order[::-1], radians[..., ::-1])


def _axes(bone: _Fields, unit: np.float32) -> np.ndarray:
    """The axes about which the bone's angles turn."""
    place, words = bone.get("axis", ("", ["0", "0", "0", "xyz"]))
    if len(words) == 1:  # the root gives its angles on a line of their own
        words = [*bone.get("orientation", ("", ["0"] * 3))[1], *words]
    if not words or sorted(order := words[-1]) != ["x", "y", "z"]:
        raise NocamError(f"{place}: expected three angles and an order such as XYZ.")
    return _euler(order, numbers(words[:-1], 3, place)[["xyz".index(axis) for axis in order]] * unit)


def _tip(bone: _Fields, name: str, asf: Path) -> np.ndarray:
    if not {"direction", "length"} <= bone.keys():
        raise NocamError(f"{asf}: the bone {name[:40]} lacks its direction or length.")
    direction, length = (numbers(bone[key][1], count, bone[key][0]) for key, count in (("direction", 3), ("length", 1)))
    return rot.normalise(direction) * length


def _skeleton_file(amc: Path) -> Path:
    """16.asf for 16_15.amc; or else the only one in the folder."""
    beside = [path for path in amc.parent.glob("*") if path.suffix.lower() == ".asf"]
    matching = [path for path in beside if re.match(re.escape(path.stem.lower()) + r"(?!\d)", amc.stem.lower())]
    if not matching and len(beside) != 1:
        raise NocamError(f"{amc} needs its skeleton. Put it in the same folder, as {amc.stem.partition('_')[0]}.asf.")
    return max(matching or beside, key=lambda path: len(path.stem))


def _lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, its first word and the rest, without comments."""
    with open_text(path, _MOST_GIGABYTES) as file:
        for number, line in enumerate(file, 1):
            if words := line.partition("#")[0].split(None, 1):
                yield number, words[0].lower(), words[1] if len(words) > 1 else ""


def _read_asf(path: Path) -> _Skeleton:
    skeleton, section = _Skeleton(), ""
    bone: _Fields = {}
    for number, word, rest in _lines(path):
        entry = f"{path}, line {number}", rest.lower().split()
        if word.startswith(":"):
            section = word
            skeleton.name = " ".join(entry[1]) if word == ":name" else skeleton.name
        elif section == ":units":
            skeleton.units[word] = entry
        elif section == ":root":
            skeleton.bones["root"][word] = entry
        elif section == ":bonedata" and word == "begin":
            bone = {}
        elif section == ":bonedata" and word == "name":
            skeleton.bones[" ".join(entry[1])] = bone
        elif section == ":bonedata":
            bone[word] = entry
        elif section == ":hierarchy" and word not in ("begin", "end"):
            skeleton.children.setdefault(word, []).extend(entry[1])
    if "root" not in skeleton.children:
        raise NocamError(f"{path} is not a whole ASF file in UTF-8 text: it has no hierarchy below a root.")
    if len(skeleton.bones) > MAX_JOINTS // 2:
        raise NocamError(f"{path} has more than {MAX_JOINTS // 2} bones. Export the body alone.")
    return skeleton


def _read_frames(path: Path) -> tuple[int, dict[str, list[tuple[int, str]]], _Fields]:
    """The number of frames, each bone's numbered lines, and the header."""
    rows: dict[str, list[tuple[int, str]]] = defaultdict(list)
    header: _Fields = {}
    frames, last = 0, 0
    for number, word, rest in _lines(path):
        if word.isdecimal() and len(word) < 10 and not rest:
            if frames and int(word) != last + 1:
                raise NocamError(f"{path}, line {number}: frame {word} follows frame {last}. Export every frame.")
            frames, last = frames + 1, int(word)
        elif frames:
            rows[word].append((number, rest))
        elif word.startswith(":"):
            header[word[1:]] = f"{path}, line {number}", rest.split()
    if not frames:
        raise NocamError(f"{path} is not an AMC file in UTF-8 text: it has no numbered frame.")
    return frames, rows, header
