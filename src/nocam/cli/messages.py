"""The way the commands speak: results to standard output, all else to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.evaluate.report import Report


def printable(message: str) -> str:
    """Control characters from users' files don't reach the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in message)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say_all(notes: Iterable[str]) -> None:
    for note in notes:
        say(note)


def wrote(motion: Motion, output: Path) -> None:
    units = ", in centimetres" if output.suffix.lower() == ".bvh" else ""
    frames = f"{len(motion)} frames at {motion.fps:.5g} Hz" if len(motion) > 1 else "1 frame"
    say(f"Wrote {output}: {frames}{units}.")


def show(report: Report, name: Path | None, json: bool) -> None:
    """Print the report first, so that a long run's figures outlive a failure to write them."""
    from nocam.evaluate.report import report_files

    print(report.json() if json else report.markdown(), end="")
    if name:
        report.save(name)
        say(f"Wrote {' and '.join(map(str, report_files(name)))}.")
