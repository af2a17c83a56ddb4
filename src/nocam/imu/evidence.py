"""What a few seconds of movement say about how the sensors sit.

Joined segments must agree on their accelerations, knees and elbows are hinges, and people hold themselves in certain
ways. A small network reads all that from roughly calibrated sensors, and tells what is still wrong with each.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.imu.sites import SITE_GROUPS, SITE_JOINTS
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from jaxtyping import Float, Int

HANGING = standing_world()[SITE_JOINTS]
"""The segments of someone standing with the arms down. The network sees each segment's turn from there."""
ERROR_UNITS = np.radians([15, 8, 15, 8], dtype=np.float32)
"""A sensor's error is its heading's, then its mounting's about X, Y and Z. These are their sizes at a doubt of 1."""
DOUBTS = (0.35, 3.0)
HEADING_SHARES = np.array([3, 2, 1, 0.7, 0.5, 1.5, 1.5, 1], np.float32)[SITE_GROUPS]
"""Only differences of heading show in the data, so each is counted from the mean with these weights."""


@dataclass(frozen=True)
class Evidence:
    errors: Float[np.ndarray, "sensor 4"]
    """In radians. A sensor's turn is the heading's error, times the true turn, times the mounting's error."""
    sureness: Float[np.ndarray, "sensor 4 4"]
    """This times the miss of `errors` is about standard normal. It is small where the movement says nothing."""
    sites: Float[np.ndarray, "sensor site"]
    """The probability that each sensor is really worn at each site."""
    astray: Float[np.ndarray, " sensor"]
    """The probability that its facing is wrong by more than `errors` can tell."""
    turn: Float[np.ndarray, "sensor 2"]
    """If so, by what angle: a vector that points at its cosine and sine, as long as it is sure."""


def load_network() -> Model:
    return load_model(None, "imu-mounting")


def read_evidence(
    network: Model,
    turns: Float[np.ndarray, "tick sensor 4"],
    acceleration: Float[np.ndarray, "tick sensor 3"],
    sites: Int[np.ndarray, " sensor"],
    doubts: Float[np.ndarray, " sensor"],
) -> Evidence:
    """From each segment's turn from `HANGING`, and its free acceleration in the world."""
    out = network.run(
        wxyz=np.ascontiguousarray(turns.swapaxes(0, 1), np.float32),
        acceleration=np.ascontiguousarray(acceleration.swapaxes(0, 1), np.float32),
        site=sites,
        doubt=doubts.clip(*DOUBTS).astype(np.float32),
    )
    return Evidence(
        out["errors"] * ERROR_UNITS, out["sureness"] / ERROR_UNITS, out["sites"], out["astray"], out["turn"]
    )


def with_errors(
    turns: Float[np.ndarray, "*batch 4"], acceleration: Float[np.ndarray, "*batch 3"], errors: np.ndarray
) -> tuple[Float[np.ndarray, "*batch 4"], Float[np.ndarray, "*batch 3"]]:
    """Turns and accelerations with these errors added. The negated errors take them out again."""
    heading = rot.about(rot.Y, errors[..., 0])
    turned = rot.multiply(rot.multiply(heading, turns), rot.from_rotvec(errors[..., 1:]))
    return turned, rot.rotate(heading, acceleration)
