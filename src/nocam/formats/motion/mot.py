"""OpenSim's motion file: one column a coordinate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.osim.model import FREEDOMS, OsimModel
from nocam.body.presence import presence
from nocam.body.timing import blocks
from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write
from nocam.formats.clock import time_column
from nocam.formats.motion.decimals import BLOCK, decimal_rows
from nocam.formats.table import read_table

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.body.motion import Motion

_STATE = re.compile(r".*/(\w+)/value")


def _per_radian(name: str) -> float:
    """In a file in degrees, OpenSim leaves translations and the patella's coupled coordinate as they are."""
    return 1.0 if name.endswith(("_tx", "_ty", "_tz", "_beta")) else 180 / np.pi


def _is_header(names: Sequence[str]) -> bool:
    return len(names) > 1 and names[0] == "time"


def _coordinate(column: str) -> str:
    """A file of states gives each coordinate's whole path."""
    return _STATE.sub(r"\1", column)


def is_mot(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".mot"


def read_mot(path: PathLike, model: OsimModel) -> tuple[Float[np.ndarray, " time"], dict[str, np.ndarray]]:
    """The times, and those of the model's coordinates that a .mot or .sto file has, in radians and metres."""
    table = read_table(
        path,
        _is_header,
        lambda column: column == "time" or _coordinate(column) in model.coordinates,
        "time, pelvis_tilt, ... with tabs between them",
    )
    columns = {_coordinate(column): column for column in table.names[1:]}
    if missing := [name for name in FREEDOMS[:9] if name not in columns]:
        raise table.header_error(f"no column {', '.join(missing)}. Expected the coordinates of {model.source}.")
    if (degrees := re.search(r"(?i)inDegrees\s*=\s*(yes|no)\b", table.header.preamble)) is None:
        raise NocamError(f'{path} does not state its unit of angle. Add "inDegrees=yes" or "=no" to its header.')
    table.refuse(np.isnan(table.values).any(1), lambda _: "a cell is empty. Fill it in, or remove the row.")
    time = time_column(table)
    assert time is not None
    table.refuse(np.diff(time, prepend=-np.inf) == 0, lambda _: "time is that of the row before. Remove the row.")
    return time, {
        name: values / (_per_radian(name) if degrees[1].lower() == "yes" and name in model.angles else 1)
        for name, values in zip(columns, table.columns(list(columns.values())).T, strict=True)
    }


def check_model(path: PathLike, given: bool) -> None:
    """Stop before any work is done if `path` is a .mot file and no model is given."""
    if is_mot(path) and not given:
        raise _no_model(path)


def _no_model(path: PathLike) -> NocamError:
    return NocamError(f"{path}: a .mot file holds an OpenSim model's joint angles. Give your model with --osim.")


def write_mot(motion: Motion, path: PathLike) -> None:
    """The motion's coordinates in degrees and metres. Frames with no person are left out."""
    if not motion.coordinates:
        raise _no_model(path)
    rows = np.flatnonzero(presence(motion))
    if not len(rows):
        raise NocamError(f"{path}: there is no person in any frame, so there are no joint angles to write.")
    names = ["time", *motion.coordinates]
    header = f"Coordinates\nversion=1\nnRows={len(rows)}\nnColumns={len(names)}\ninDegrees=yes\nendheader\n"
    with atomic_write(path) as file:
        file.write((header + "\t".join(names) + "\n").encode())
        for block in blocks(len(rows), BLOCK):
            columns = [values[rows[block]] * _per_radian(name) for name, values in motion.coordinates.items()]
            file.write(decimal_rows([(motion.time[rows[block]], 6), (np.column_stack(columns), 5)], "\t"))
