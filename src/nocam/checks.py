"""The outcome of one named check on a recording."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from nocam.errors import NocamError


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["pass", "fail", "not applicable"]
    evidence: str
    fix: str = ""
    effect: Literal["corrects", "warns", "stops"] | None = None
    """What tracking does about a failure."""

    def __str__(self) -> str:
        return f"{self.evidence} {self.fix}".strip()


def passed(name: str, evidence: str) -> Check:
    return Check(name, "pass", evidence)


def not_applicable(name: str, reason: str) -> Check:
    return Check(name, "not applicable", reason)


def corrected(name: str, evidence: str, how: str = "Corrected.") -> Check:
    return Check(name, "fail", evidence, how, "corrects")


def warning(name: str, evidence: str, fix: str) -> Check:
    return Check(name, "fail", evidence, fix, "warns")


def stop(name: str, evidence: str, fix: str = "") -> Check:
    return Check(name, "fail", evidence, fix, "stops")


def enforce(checks: Iterable[Check], source: str) -> list[str]:
    """Raise for the first failure that stops tracking; a note for each of the others."""
    failed = [check for check in checks if check.status == "fail"]
    for check in failed:
        if check.effect == "stops":
            raise NocamError(str(check) if str(check).startswith(source) else f"{source}: {check}")
    return [f"Warning: {check}" if check.effect == "warns" else str(check) for check in failed]
