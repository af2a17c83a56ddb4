"""`nocam sample`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import wrote
from nocam.cli.options import (
    Height,
    Osim,
    Output,
    Seed,
    Steps,
)


def sample(
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model that a diffusionposer recipe trained.")],
    output: Output,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long the motion lasts.")] = 3.0,
    height: Height = None,
    denoising_steps: Steps = None,
    seed: Seed = 0,
    osim: Osim = None,
) -> None:
    """Generate motion from a trained prior, with no sensors."""
    from nocam.body.skeleton import DEFAULT_HEIGHT
    from nocam.imu.sampling import sample_motion
    from nocam.pipeline.motions import with_coordinates
    from nocam.pipeline.outputs import check_output

    check_output(output, [model], osim=osim)
    motion = sample_motion(model, seconds, DEFAULT_HEIGHT if height is None else height, seed, denoising_steps)
    motion = with_coordinates(motion, osim) if osim else motion
    motion.save(output)
    wrote(motion, output)
