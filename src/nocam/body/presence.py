"""The frames of a motion in which somebody is there."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

    from nocam.body.motion import Motion


def presence(motion: Motion) -> Bool[np.ndarray, " time"]:
    return np.ones(len(motion), bool) if motion.present is None else motion.present


def last_seen(motion: Motion) -> Int[np.ndarray, " time"]:
    """For each frame, itself, or where nobody is there the last frame with a person (at the start, the first)."""
    present = presence(motion)
    return np.maximum.accumulate(np.where(present, np.arange(len(motion)), present.argmax()))
