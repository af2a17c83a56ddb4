"""`nocam sample`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import Osim, Output, Seed, Steps
from nocam.cli.track import save
from nocam.files import refuse_overwrite


def sample(
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model that a diffusionposer recipe trained.")],
    output: Output,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long the motion lasts.")] = 3.0,
    height: Annotated[float | None, typer.Option(metavar="M", help="The person's height in metres.")] = None,
    denoising_steps: Steps = None,
    seed: Seed = 0,
    osim: Osim = None,
) -> None:
    """Generate motion from a trained prior, with no sensors."""
    from nocam.biomech import with_coordinates
    from nocam.body.skeleton import DEFAULT_HEIGHT
    from nocam.formats.motion.mot import check_model
    from nocam.formats.motions import writer_for
    from nocam.imu.sampling import sample_motion

    refuse_overwrite(output, [model, osim] if osim else [model])
    writer_for(output)
    check_model(output, osim is not None)
    motion = sample_motion(model, seconds, DEFAULT_HEIGHT if height is None else height, seed, denoising_steps)
    save(with_coordinates(motion, osim) if osim else motion, output)
