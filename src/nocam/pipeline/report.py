"""What `check` found, for people and as JSON."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from nocam.checks import Check

_WIDTH = 110


@dataclass(frozen=True)
class Sensor:
    name: str
    site: str | None
    samples: int
    rate: float | None
    """Hz; None without a clock, as are the two that follow."""
    lost: float | None
    """The share of the recording's span for which it has no samples."""
    longest_gap: float | None
    measures: dict[str, str]
    """Each quantity, and the unit that the file states for it or that its format has."""


@dataclass(frozen=True)
class Report:
    name: str
    kind: Literal["imu", "radar"] | None
    """None for a trial among several that cannot be read."""
    format: str | None
    frames: int
    """For IMUs, the samples of the longest stream; of several trials, the most."""
    seconds: float | None
    files: list[str]
    sensors: list[Sensor] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rig: str | None = None
    """A draft of the rig file."""
    trials: list[Report] = field(default_factory=list)
    """Where the inputs hold several, a report for each."""

    @property
    def trackable(self) -> bool:
        return all(check.effect != "stops" for check in self.checks) and all(one.trackable for one in self.trials)

    @property
    def lacks_sites(self) -> bool:
        """Some IMU has none."""
        return any(one.kind == "imu" and any(not imu.site for imu in one.sensors) for one in self.trials or [self])

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"trackable": self.trackable, "trials": [trial.as_json() for trial in self.trials]}

    def __str__(self) -> str:
        if self.trials:
            ready = sum(trial.trackable for trial in self.trials)
            return "\n\n".join(
                [*map(str, self.trials), *self.notes, f"{ready} of {len(self.trials)} trials can be tracked."]
            )
        length = "" if self.seconds is None else f", {self.seconds:.2f} s"
        files = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        parts = [[f"{self.name}: {self.format or 'unknown format'}, {files}, {self.frames} frames{length}"]]
        parts += [_sensor_table(self.sensors), list(map(_check_line, self.checks)), self.notes]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _sensor_table(sensors: list[Sensor]) -> list[str]:
    def number(value: float | None, form: str) -> str:
        return "?" if value is None else form.format(value)

    rows = [("Sensor", "Site", "Samples", "Hz", "Lost", "Gap", "Measures")] + [
        (
            one.name,
            one.site or "-",
            str(one.samples),
            number(one.rate, "{:.4g}"),
            number(one.lost, "{:.1%}"),
            number(one.longest_gap, "{:.2f} s"),
            ", ".join(f"{quantity} ({unit})" if unit else quantity for quantity, unit in one.measures.items()),
        )
        for one in sensors
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if sensors else []


def _check_line(check: Check) -> str:
    status = {
        "pass": "pass",
        "not applicable": "n/a",
        "corrects": "FAIL, corrected",
        "warns": "FAIL",
        "stops": "FAIL, stops",
    }
    start = f"{check.name:14}{status[check.effect or check.status]:17}"
    lines = [check.evidence, *([check.fix if check.effect == "corrects" else f"Fix: {check.fix}"] if check.fix else [])]
    wrapped = [
        part
        for line in lines
        for part in textwrap.wrap(line, _WIDTH - len(start), break_long_words=False, break_on_hyphens=False)
    ]
    return start + f"\n{' ' * len(start)}".join(wrapped)
