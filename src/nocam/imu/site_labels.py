"""The site that a sensor's label names, in the words that people and programs use."""

from __future__ import annotations

import re

from nocam.imu.sites import SITE_WORDS, SITES, site_index

UNUSED = "none"
_SIDES = {"left": "left_", "l": "left_", "right": "right_", "r": "right_"}


def site_or_unused(name: str) -> str:
    return UNUSED if name.strip().lower() in ("", UNUSED) else SITES[site_index(name)]


def words_of(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\b[LR])(?=[A-Z][a-z])", " ", label).lower())


def site_in(label: str) -> tuple[str, int] | None:
    """The one site that a label such as "Left Lower Leg 64F61CB3" names, and the rank of its word, 0 for the best."""
    words = words_of(label)
    text = f" {' '.join(words)} "
    named = {part: rank for part, all_ in SITE_WORDS.items() for rank, word in enumerate(all_) if f" {word} " in text}
    sides = {_SIDES[word] for word in words if word in _SIDES}
    if len(named) != 1 or len(sides) > 1:
        return None
    ((part, rank),) = named.items()
    site = "".join(sides) + part
    return (site, rank) if site in SITES else None
