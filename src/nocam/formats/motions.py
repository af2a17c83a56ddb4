"""Writing a motion in the format that a file's suffix names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.body.skeleton import JOINT_NAMES
from nocam.errors import NocamError
from nocam.files import atomic_write, marked
from nocam.formats.motion.bone_names import names_in
from nocam.formats.motion.sources import side_file, side_text

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike


@dataclass(frozen=True)
class _Format:
    module: str
    """Its module in `nocam.formats`, which has a `write_<module>` and is imported only to write."""
    side_units: str | None = None
    """For a format with no room for the joints' sources: the units and axes that its side file states."""
    takes_names: bool = False


_FORMATS = {
    ".npz": _Format("npz"),
    ".bvh": _Format("motion.bvh", "centimetres and degrees; Y up, Z forward", takes_names=True),
    ".glb": _Format("motion.gltf", takes_names=True),
    ".gltf": _Format("motion.gltf", takes_names=True),
    ".smpl.npz": _Format("motion.smpl"),
    ".mot": _Format("motion.mot", "metres and degrees; Y up, X forward"),
    ".trc": _Format("motion.trc", "millimetres; Y up, X forward"),
    ".c3d": _Format("motion.c3d", "millimetres; Z up, X forward"),
    ".csv": _Format("motion.motion_table", "metres and degrees; Y up, Z forward"),
}


def writer_for(path: PathLike, bone_names: str = "smpl") -> Callable[[Motion, PathLike], None]:
    """The writer for a file's name. Asking early refuses a wrong request before any work is done."""
    endings = [ending for ending in _FORMATS if Path(path).name.lower().endswith(ending)]
    if not endings:
        raise NocamError(f"{path}: the suffix picks the format. Use one of {', '.join(_FORMATS)}.")
    chosen, names = _FORMATS[max(endings, key=len)], names_in(bone_names)
    if names != JOINT_NAMES and not chosen.takes_names:
        allowed = ", ".join(ending for ending, other in _FORMATS.items() if other.takes_names)
        raise NocamError(f"{path}: this format has fixed names. Leave out --bone-names, or use one of {allowed}.")
    if chosen.side_units:
        side_file(path)
    return partial(_write, chosen, names)


def for_people(path: PathLike, count: int) -> list[Path]:
    """A file each: out.bvh, out-person2.bvh and so on."""
    return [Path(path), *(marked(Path(path), f"-person{n}") for n in range(2, count + 1))]


def write_motion(motion: Motion, path: PathLike, bone_names: str = "smpl") -> None:
    writer_for(path, bone_names)(motion, path)


def _write(chosen: _Format, names: tuple[str, ...], motion: Motion, path: PathLike) -> None:
    write = getattr(import_module(f"nocam.formats.{chosen.module}"), f"write_{chosen.module.split('.')[-1]}")
    write(motion, path, *[names] * chosen.takes_names)
    if chosen.side_units:
        with atomic_write(side_file(path)) as file:
            file.write(side_text(motion, names, chosen.side_units))
