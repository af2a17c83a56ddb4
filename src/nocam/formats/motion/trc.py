"""TRC out: the joint centres as markers, in millimetres and OpenSim's axes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.presence import presence
from nocam.body.timing import blocks, frame_rate
from nocam.files import atomic_write
from nocam.formats.motion.decimals import BLOCK, decimal_rows

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike

_TO_MARKERS = 1000 * np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]], float)  # X forward, Y up, Z right


def write_trc(motion: Motion, path: PathLike) -> None:
    """Where nobody is present, the markers' cells are empty."""
    names, rate, frames = motion.skeleton.joint_names, f"{frame_rate(motion):.6f}", len(motion)
    facts = {
        "DataRate": rate, "CameraRate": rate, "NumFrames": frames, "NumMarkers": len(names), "Units": "mm",
        "OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": frames,
    }  # fmt: skip
    header: list[list[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", "_".join(Path(path).name.split())],
        list(facts),
        list(facts.values()),
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(names) + 1) for axis in "XYZ")],
        [],
    ]
    numbers, present = np.arange(1, frames + 1), presence(motion)
    with atomic_write(path) as file:
        file.write("".join("\t".join(map(str, row)) + "\n" for row in header).encode(errors="replace"))
        for block in blocks(frames, BLOCK):
            markers = np.where(present[block, None, None], motion.positions[block] @ _TO_MARKERS, np.nan)
            rows = decimal_rows([(numbers[block], 0), (motion.time[block], 6), (markers, 2)], "\t")
            # OpenSim counts an empty last cell only if a tab follows it.
            file.write(rows if present.all() else rows.replace(b"\n", b"\t\n"))
