"""`nocam view`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say
from nocam.cli.options import (
    MotionFile,
    Osim,
    Port,
    Rate,
)
from nocam.files import refuse_overwrite


def view(
    motion: MotionFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a page (.html) or a clip (.gif, .mp4) instead.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="A second motion to lay over the first.")] = None,
    start: Annotated[float, typer.Option(metavar="S", help="Begin this many seconds into the motion.")] = 0,
    end: Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the motion.")] = None,
    rate: Rate = None,
    osim: Osim = None,
    port: Port = 0,
    browser: Annotated[bool, typer.Option(help="Open the viewer in the browser.")] = True,
) -> None:
    """Watch a motion in 3D, or write a web page or a clip."""
    from nocam.pipeline.motions import load_any
    from nocam.viewer.exports import view_writer_for
    from nocam.viewer.player import serve
    from nocam.viewer.stage import Stage

    def staged() -> Stage:
        shown = load_any(motion, osim, rate)
        return Stage(shown, motion.name, load_any(reference, osim) if reference else None, start, end)

    if output is None:
        serve([staged()], port, say, browser)
    else:
        refuse_overwrite(output, filter(None, [motion, reference]))
        view_writer_for(output)(staged(), output)
        say(f"Wrote {output}.")
