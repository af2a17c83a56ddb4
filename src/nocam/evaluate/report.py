"""The result of an evaluation, for people and for programs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from math import isfinite

Table = dict[str, dict[str, float]]
"""Figures by row name, then by column name."""


@dataclass(frozen=True)
class Report:
    title: str
    about: str
    """Names the data, and says whether the sensors were real or simulated."""
    tables: dict[str, Table]

    def markdown(self) -> str:
        parts = [f"# {self.title}", self.about]
        for name, table in self.tables.items():
            columns = list(dict.fromkeys(column for row in table.values() for column in row))
            lines = [[name, *columns], ["---", *["--:"] * len(columns)]]
            lines += [[label, *(_cell(row.get(column)) for column in columns)] for label, row in table.items()]
            widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
            padded = ([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in lines)
            parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in padded))
        return "\n\n".join(parts) + "\n"

    def json(self) -> str:
        """A figure that could not be measured is null."""
        tables = {
            name: {
                label: {column: float(value) if isfinite(value) else None for column, value in row.items()}
                for label, row in table.items()
            }
            for name, table in self.tables.items()
        }
        return json.dumps({"title": self.title, "about": self.about, "tables": tables}, indent=2) + "\n"


def _cell(value: float | None) -> str:
    if value is None or not isfinite(value):
        return "–"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
