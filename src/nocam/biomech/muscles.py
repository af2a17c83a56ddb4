"""Muscle-tendon lengths, by the `opensim` package."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.osim.model import HEADING, TRAVEL
from nocam.body.osim.transfer import fit_motion
from nocam.body.presence import presence
from nocam.errors import NocamError, install
from nocam.formats.motion.osim import read_osim
from nocam.formats.table import write_table

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.body.motion import Motion
    from nocam.files import PathLike


def muscle_tendon_lengths(motion: Motion, osim: PathLike) -> dict[str, Float[np.ndarray, " time"]]:
    """Metres, by the muscle's name; NaN where there is no person. A motion without coordinates is fitted first.

    This turns OpenSim's log down to errors.
    """
    skeleton = read_osim(osim)
    given = motion.coordinates or fit_motion(motion, skeleton).coordinates or {}
    coordinates = skeleton.complete(given, skeleton.coordinates)
    model, state = _load(osim)
    muscles = list(model.getMuscles())
    if not muscles:
        raise NocamError(f"{osim} has no muscles. Give a model that has them, such as LaiUhlrich2022.")
    moved = [
        (coordinate, coordinates[name].tolist())
        for coordinate in model.getCoordinateSet()
        if (name := coordinate.getName()) in coordinates
        and name not in (HEADING, *TRAVEL)
        and not coordinate.getLocked(state)
    ]
    paths = [muscle.getGeometryPath() for muscle in muscles]
    lengths = np.full((len(motion), len(muscles)), np.nan)
    for frame in np.flatnonzero(presence(motion)):
        for coordinate, values in moved:
            coordinate.setValue(state, values[frame], False)  # the couplings are in the values already
        model.realizePosition(state)
        lengths[frame] = [path.getLength(state) for path in paths]
    return dict(zip((muscle.getName() for muscle in muscles), lengths.T, strict=True))


def _load(osim: PathLike) -> tuple[Any, Any]:
    try:
        import opensim
    except ImportError as error:
        raise NocamError(f"Muscle-tendon lengths need the opensim package. {install('opensim')}") from error
    opensim.Logger.removeFileSink()  # or it leaves opensim.log in the working folder
    opensim.Logger.setLevelString("error")  # it warns of every bone mesh that it does not find
    try:
        model = opensim.Model(str(osim))
        return model, model.initSystem()
    except RuntimeError as error:
        raise NocamError(f"{osim}: OpenSim cannot load it: {' '.join(str(error).split())[:300]}") from error


def write_lengths(path: PathLike, time: Float[np.ndarray, " time"], lengths: Mapping[str, np.ndarray]) -> None:
    """A CSV file with a column for each muscle, whose name cannot become a spreadsheet's formula."""
    write_table(path, time, {re.sub(r"[^\w.]", "_", name): values for name, values in lengths.items()})
