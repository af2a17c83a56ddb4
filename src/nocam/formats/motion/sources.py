"""What each joint of an exported motion rests on, frame by frame."""

from __future__ import annotations

import json
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.presence import presence
from nocam.body.timing import frame_rate, stretches
from nocam.errors import NocamError
from nocam.imu.sites import SITE_JOINTS

if TYPE_CHECKING:
    from jaxtyping import Int

    from nocam.body.motion import Motion
    from nocam.files import PathLike

_SIGNATURE = b'{\n"nocam_sources": '


class Source(IntEnum):
    MEASURED = 0
    """A sensor on the segment that the joint turns gave a sample."""
    INFERRED = 1
    """Estimated from sensors on other segments, or from a radar's points."""
    FILLED = 2
    """The segment's sensor was lost, or there was no input at all."""
    ABSENT = 3
    """Nobody was there."""
    UNKNOWN = 4
    """The motion was not tracked by nocam, and does not say."""


def sources(motion: Motion) -> Int[np.ndarray, "time joint"]:
    """The `Source` of each joint in each frame."""
    codes = np.full(motion.positions.shape[:2], Source.UNKNOWN, np.uint8)
    heard = np.zeros(len(motion), bool)
    if motion.point_frames is not None:
        heard[motion.point_frames] = True
    elif motion.sensors is None and (motion.keypoints is not None or motion.uncertainty is not None):
        heard[:] = True  # an estimate whose radar points were not kept
    if motion.sensors is not None:
        sensors = motion.sensors
        worn = sensors.any(0)
        codes[:] = np.where(heard | sensors.any(1), Source.INFERRED, Source.FILLED)[:, None]
        codes[:, SITE_JOINTS[worn]] = np.where(sensors[:, worn], Source.MEASURED, Source.FILLED)
    elif heard.any():
        codes[:] = np.where(heard, Source.INFERRED, Source.FILLED)[:, None]
    codes[~presence(motion)] = Source.ABSENT
    return codes


def describe(motion: Motion, names: Sequence[str]) -> dict[str, Any]:
    """The sources as first and last frames, ready for JSON. `names` are the joints' names in the export."""

    def by_source(codes: np.ndarray) -> dict[str, list]:
        found = {source.name.lower(): stretches(codes == source.value) - [0, 1] for source in Source}
        return {source: frames.tolist() for source, frames in found.items() if len(frames)}

    return {
        "frames": len(motion),
        "fps": frame_rate(motion),
        "start_time": float(motion.time[0]),
        "notes": motion.notes,
        "joints": dict(zip(names, map(by_source, np.ascontiguousarray(sources(motion).T)), strict=True)),
    }


def side_file(path: PathLike) -> Path:
    """Where the sources of an export go. Refuses if a file that is not such a record lies there."""
    side = Path(f"{path}.sources.json")
    try:
        with side.open("rb") as file:
            if file.read(len(_SIGNATURE)) == _SIGNATURE:
                return side
    except OSError:
        if not side.exists():
            return side
    raise NocamError(f"{side} would be overwritten, and nocam did not write it. Move it, or choose another name.")


def side_text(motion: Motion, names: Sequence[str], units: str) -> bytes:
    """The side file: JSON with a line for each joint."""
    record = {"units": units, **describe(motion, names)}
    joints = record.pop("joints")

    def lines(entries: dict[str, Any]) -> str:
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())

    return _SIGNATURE + f'1,\n{lines(record)},\n"joints": {{\n{lines(joints)}\n}}}}\n'.encode()
