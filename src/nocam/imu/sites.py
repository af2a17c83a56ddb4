"""The 13 places where a sensor can be worn."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from nocam.body.skeleton import joints
from nocam.errors import NocamError, unknown

# Each site's segment: the joint that turns it, and the joint at its far end.
_TRUNK = {"pelvis": ("pelvis", "spine1"), "torso": ("spine3", "neck"), "head": ("head", "head")}
_LIMBS = {
    "upper_arm": ("shoulder", "elbow"),
    "wrist": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "shank": ("knee", "ankle"),
    "foot": ("ankle", "foot"),
}
_SEGMENTS = _TRUNK | {
    f"{side}_{limb}": (f"{side}_{near}", f"{side}_{far}")
    for limb, (near, far) in _LIMBS.items()
    for side in ("left", "right")
}
SITES = tuple(_SEGMENTS)
SITE_JOINTS = joints(*(near for near, _ in _SEGMENTS.values()))
SITE_ENDS = joints(*(far for _, far in _SEGMENTS.values()))
SIX_SITES = ("pelvis", "head", "left_wrist", "right_wrist", "left_shank", "right_shank")
"""The set that the literature uses most."""
ON_LEGS = np.array([site.endswith(("thigh", "shank")) for site in SITES])
"""The sites that tell stairs from level ground. Real ones on feet or trunk alone see stairs where none are."""
SITE_GROUPS = np.array([[*_TRUNK, *_LIMBS].index(re.sub("^(left|right)_", "", site)) for site in SITES])
"""Sites that mirror each other share a number."""
MIRRORED = np.lexsort((-np.arange(len(SITES)), SITE_GROUPS))
"""Each site's twin on the other side, or itself."""

_INDEX = {site: index for index, site in enumerate(SITES)}
# The best word for a site comes first: a sensor on the hips outranks one on the lower back.
SITE_WORDS = {
    "pelvis": ("pelvis", "sacrum", "hips", "hip", "waist", "lumbar", "lower back"),
    "torso": ("torso", "sternum", "chest", "t8", "thorax", "trunk", "upper back"),
    "head": ("head", "forehead", "headphone"),
    "upper_arm": ("upper arm", "upperarm", "humerus"),
    "wrist": ("wrist", "forearm", "fore arm", "lower arm", "lowerarm", "radius", "ulna"),
    "thigh": ("thigh", "upper leg", "upperleg", "femur"),
    "shank": ("shank", "lower leg", "lowerleg", "tibia", "shin", "calf", "ankle"),
    "foot": ("foot", "calcn"),
}
_OTHER_NAMES = {word.replace(" ", "_"): part for part, words in SITE_WORDS.items() for word in words}
_OTHER_NAMES["hand"] = "wrist"  # as a suggestion only: a sensor labelled as a hand is not on the wrist


def site_index(name: str) -> int:
    """The place of a site in `SITES`, whatever its letter case and word separator."""
    if name in _INDEX:
        return _INDEX[name]
    plain = re.sub(r"[\s-]+", "_", str(name).strip().lower())
    if plain in _INDEX:
        return _INDEX[plain]
    guesses = (plain.replace(other, ours) for other, ours in _OTHER_NAMES.items())
    raise unknown("site", str(name), SITES, next((guess for guess in guesses if guess in _INDEX), None))


def site_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Checked site names from a list, from "a,b,c" or from "all"."""
    if isinstance(names, str):
        names = SITES if names.strip().lower() == "all" else [name for name in names.split(",") if name.strip()]
    if not (checked := tuple(dict.fromkeys(SITES[site_index(name)] for name in names))):
        raise NocamError(f"Name at least one site. Sites: {', '.join(SITES)}.")
    return checked
