"""From a motion to the files that sensors would have written."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.editing import chain, standing
from nocam.body.motion import Motion
from nocam.errors import NocamError
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.radar.radar_table import write_radar_table
from nocam.formats.radar.ti_uart import write_uart
from nocam.imu.faults import faults_named
from nocam.imu.simulate import as_reported, check_length, places_on_skin, simulate_imu
from nocam.radar.recording import Mounting

if TYPE_CHECKING:
    from nocam.files import PathLike

_STILL_SECONDS = 1.0
_RADAR_WRITERS = {".csv": write_radar_table, ".bin": write_uart, ".dat": write_uart}


def write_simulated_imu(
    motion: Motion,
    path: PathLike,
    sites: str | Iterable[str] = "all",
    faults: str = "clean",
    calibrated: bool = False,
    insoles: bool = False,
    rate: float | None = None,
    seed: int = 0,
    lead_in: bool = True,
    skin: np.ndarray | None = None,
) -> None:
    """An IMU table of the motion, on the motion's clock.

    Unless `calibrated`, the table needs a still start to be tracked. With `lead_in`, the wearer first stands for a
    second, and takes another to get into the motion's first pose. The sensors sit on `skin`, a body model's vertices.
    """
    check_length(motion)
    if Path(path).suffix.lower() != ".csv":
        raise NocamError(f"{path}: an IMU table is a .csv file.")
    if lead_in and not calibrated:
        led = chain([standing(motion.skeleton, _STILL_SECONDS, motion.fps), motion])
        motion = replace(led, time=np.round(led.time - led.time[-1] + motion.time[-1], 9))
    places = None if skin is None else places_on_skin(motion.skeleton, skin)
    frames = simulate_imu(motion, sites, faults_named(faults), insoles, seed, rate, places)
    write_imu_table((frames if calibrated else as_reported(frames, seed)).recording(str(path)), path)


def write_simulated_radar(
    motion: Motion,
    path: PathLike,
    rate: float = 10.0,
    distance: float = 2.0,
    radar_height: float = 1.0,
    radar_tilt: float = 0.0,
    seed: int = 0,
    device: str = "iwr1443",
) -> None:
    """A radar table or a UART capture of the motion. The tilt is in degrees."""
    from nocam.radar.simulate import simulate_radar

    if (write := _RADAR_WRITERS.get(Path(path).suffix.lower())) is None:
        raise NocamError(f"{path}: use .csv for a radar table, or .bin for a TI UART capture.")
    mounting = Mounting(radar_height, math.radians(radar_tilt))
    write(simulate_radar(motion, rate, mounting, distance, seed, device), path)
