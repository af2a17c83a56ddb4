"""`nocam advise`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say, show
from nocam.cli.options import (
    Json,
    ModelFile,
    Rate,
)
from nocam.errors import NocamError
from nocam.files import refuse_overwrite


def advise(
    motions: Annotated[
        list[Path] | None, typer.Argument(help="Your own motion files or folders, to measure on.", show_default=False)
    ] = None,
    sensors: Annotated[int, typer.Option(metavar="N", help="How many IMUs there are to wear.")] = 3,
    goal: Annotated[str, typer.Option("--for", metavar="GOAL", help="all, legs, arms, back or travel.")] = "all",
    sites: Annotated[str, typer.Option(metavar="A,B", help="Choose among these sites only.")] = "all",
    top: Annotated[int, typer.Option(metavar="N", help="How many sets to rank.")] = 5,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the error against the count (.png, .svg or .pdf).")
    ] = None,
    model: ModelFile = None,
    rate: Rate = None,
    json: Json = False,
    rebuild: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the table that ships with a model, from the training corpus given."),
    ] = None,
) -> None:
    """Rank the places for a number of IMUs, by their error."""
    from nocam.evaluate.advice import advise
    from nocam.evaluate.pictures import check_picture

    for output in filter(None, (plot, rebuild)):
        refuse_overwrite(output, motions or [])
    if rebuild:
        from nocam.evaluate.set_search import build_table

        if not motions or rebuild.suffix != ".json":
            raise NocamError("Expected the table and then the training corpus: --rebuild table.json mocap/train_*.npz.")
        build_table(motions, model, say).save(rebuild)
        return say(f"Wrote {rebuild}.")
    if plot:
        check_picture(plot)
    advice = advise(sensors, goal, sites, motions or [], top=top, model=model, rate=rate, progress=say)
    show(advice.report(), None, json)
    if plot:
        advice.plot(plot)
        say(f"Wrote {plot}.")
