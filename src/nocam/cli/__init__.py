"""The command line: arguments and messages. Each command imports what it needs when it runs."""

from __future__ import annotations

import sys
import warnings
from typing import Annotated

import typer

from nocam.cli import (
    advise,
    biomech,
    check,
    convert,
    demo,
    diffusionposer,
    evaluate,
    live,
    mmdiff,
    sample,
    simulate,
    track,
    train,
    view,
)
from nocam.cli.messages import say
from nocam.errors import NocamError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(demo.demo)
app.command()(track.track)
app.command()(check.check)
app.command()(view.view)
app.command()(live.live)
app.command()(convert.convert)
app.command()(biomech.gait)
app.command()(biomech.muscles)
app.add_typer(simulate.app, name="simulate")
app.command()(advise.advise)
app.command()(train.train)
app.command()(sample.sample)
app.add_typer(evaluate.app, name="eval")
app.command()(diffusionposer.diffusionposer)
app.add_typer(mmdiff.app, name="mmdiff")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"nocam {version('nocam')}")
        raise typer.Exit


@app.callback()
def _nocam(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Motion capture without cameras: full-body motion from a few IMUs or a mmWave radar."""


def main(arguments: list[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(str(message))
            app(arguments, prog_name="nocam")
    except NocamError as error:
        say(f"Error: {error}")
        sys.exit(2)
