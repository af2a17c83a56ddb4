"""`nocam gait` and `nocam muscles`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say, say_all
from nocam.cli.options import (
    MotionFile,
    Osim,
)
from nocam.errors import NocamError
from nocam.files import refuse_overwrite


def gait(
    motion: MotionFile,
    osim: Osim = None,
    json: Annotated[bool, typer.Option("--json", help="Print every event and stride, as JSON.")] = False,
) -> None:
    """Gait events, stride length, cadence and speed."""
    from nocam.biomech.gait import analyse_gait
    from nocam.pipeline.motions import load_any

    found = analyse_gait(load_any(motion, osim))
    say_all(found.notes)
    print(found.json() if json else found.text())


def muscles(
    motion: MotionFile,
    osim: Annotated[Path, typer.Option(metavar="FILE", help="The person's scaled OpenSim model, with its muscles.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv file to write.")],
) -> None:
    """Muscle-tendon lengths in metres. Needs the opensim extra."""
    from nocam.biomech.muscles import muscle_tendon_lengths, write_lengths
    from nocam.pipeline.motions import converted

    refuse_overwrite(output, [motion, osim])
    if output.suffix.lower() != ".csv":
        raise NocamError(f"{output}: the lengths are written as a table. Name a .csv file.")
    loaded = converted(motion, osim)
    say_all(loaded.notes)
    lengths = muscle_tendon_lengths(loaded, osim)
    write_lengths(output, loaded.time, lengths)
    say(f"Wrote {output}: {len(lengths)} muscles in {len(loaded)} frames, in metres.")
