"""`nocam view`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import Rate, say
from nocam.files import refuse_overwrite

Port = Annotated[
    int,
    typer.Option(min=0, max=65535, help="The viewer's port on 127.0.0.1. [default: any free one]", show_default=False),
]


def view(
    motion: Annotated[Path, typer.Argument(help="A motion: nocam's .npz, AMASS, BVH or AMC.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a page (.html) or a clip (.gif, .mp4) instead.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="A second motion to lay over the first.")] = None,
    start: Annotated[float, typer.Option(metavar="S", help="Begin this many seconds into the motion.")] = 0,
    end: Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the motion.")] = None,
    rate: Rate = None,
    port: Port = 0,
    browser: Annotated[bool, typer.Option(help="Open the viewer in the browser.")] = True,
) -> None:
    """Watch a motion in 3D in the browser, or write it as a web page or a clip."""
    from nocam.formats.motion_inputs import read_motion
    from nocam.viewer.exports import view_writer_for
    from nocam.viewer.player import serve
    from nocam.viewer.stage import Stage

    def staged() -> Stage:
        return Stage(read_motion(motion, rate), motion.name, read_motion(reference) if reference else None, start, end)

    if output is None:
        serve([staged()], port, say, browser)
    else:
        refuse_overwrite(output, filter(None, [motion, reference]))
        view_writer_for(output)(staged(), output)
        say(f"Wrote {output}.")
