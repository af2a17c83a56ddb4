"""The result of an evaluation, for people and for programs."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write, refuse_overwrite

Row = dict[str, float]
Table = dict[str, Row]
"""Figures by row name, then by column name."""


@dataclass(frozen=True)
class Report:
    title: str
    about: str
    """Names the data, and says whether the sensors were real or simulated."""
    tables: dict[str, Table]
    worst: dict[str, Table] = field(default_factory=dict)
    """For some of the tables: the worst trial's figures, which Markdown puts in brackets."""
    trials: dict[str, Table] = field(default_factory=dict)
    """For some of the rows: the figures of each trial, which only JSON lists."""

    def markdown(self) -> str:
        parts = [f"# {self.title}", _plain(self.about)]
        for name, table in self.tables.items():
            columns = list(dict.fromkeys(column for row in table.values() for column in row))
            lines = [[_plain(name), *map(_plain, columns)], ["---", *["--:"] * len(columns)]]
            for label, row in table.items():
                worst = self.worst.get(name, {}).get(label, {})
                lines.append([_plain(label), *(_cell(row.get(column), worst.get(column)) for column in columns)])
            widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
            padded = ([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in lines)
            parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in padded))
        return "\n\n".join(parts) + "\n"

    def json(self) -> str:
        """A figure that could not be measured is null."""
        extras = {name: part for name, part in (("worst", self.worst), ("trials", self.trials)) if part}
        figures = _nulled({"tables": self.tables, **extras})
        return json.dumps({"title": self.title, "about": self.about, **figures}, indent=2) + "\n"

    def save(self, name: PathLike) -> None:
        """Write both of `report_files(name)`."""
        for path, text in zip(report_files(name), (self.json(), self.markdown()), strict=True):
            with atomic_write(path) as file:
                file.write(text.encode())


def report_files(name: PathLike) -> tuple[Path, Path]:
    """NAME.json and NAME.md. The name may end in either suffix."""
    stem = re.sub(r"\.(json|md)$", "", str(Path(name)), flags=re.IGNORECASE)
    return Path(f"{stem}.json"), Path(f"{stem}.md")


def check_report(name: Path | None, inputs: Sequence[PathLike]) -> None:
    """Refuse a name that a report can't be saved under, before its figures have been measured."""
    if name and name.is_dir():
        raise NocamError(f"{name} is a folder. Give a name in it, as in {name / 'report'}.")
    for path in report_files(name) if name else ():
        refuse_overwrite(path, inputs)


def _nulled(figures: Any) -> Any:
    if isinstance(figures, dict):
        return {name: _nulled(value) for name, value in figures.items()}
    return float(figures) if isfinite(figures) else None


def _plain(text: str) -> str:
    """Names from users' files make no markup, and no control character reaches the terminal."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"[\\|<]|\](?=\()", r"\\\g<0>", printable)


def _cell(value: float | None, worst: float | None = None) -> str:
    if value is None or not isfinite(value):
        return "–"
    text = f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return text if worst is None else f"{text} ({_cell(worst)})"
