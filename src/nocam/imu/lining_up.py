"""Headings without a stance: on average, all segments point the same way."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.imu.sites import SITE_GROUPS, SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Complex, Float

    from nocam.imu.recording import ImuFrames

LINED_UP = np.radians([8, 8, 12, 18, 25, 10, 10, 12])[SITE_GROUPS]
"""How far pelvis, torso, head, upper arm, wrist, thigh, shank and foot usually point from the rest."""
_SILENCE, _LEAST_TICKS, _STEADY = 0.5, 10, 0.7
_JUMP = np.maximum(2.5 * LINED_UP, np.radians(40))


def pointing(turns: Float[np.ndarray, "*batch 4"]) -> Complex[np.ndarray, "*batch"]:
    """Each turn's heading as a complex number, which shrinks as the segment tips over; 0 if it is unknown."""
    return np.nan_to_num(turns[..., 0] + 1j * turns[..., 2]) ** 2


def line_up(pointings: Complex[np.ndarray, "tick site"]) -> tuple[Float[np.ndarray, " site"], float]:
    """The turns that make the segments agree and start by facing +Z, and the part of those turns that all share."""
    weighted = pointings / LINED_UP
    offsets = np.linalg.eigh(weighted.T @ weighted.conj())[1][:, -1]
    turns = np.angle(offsets * (weighted[:10] * offsets.conj()).sum())
    return turns, float(np.angle(np.exp(1j * turns) @ (pointings.any(0) / LINED_UP**2)))


class Returns:
    """A six-axis sensor that was silent may have started afresh, with a new heading."""

    def __init__(self) -> None:
        self._heard_at, self.at = np.full(len(SITES), -np.inf), np.full(len(SITES), -np.inf)
        """When each sensor last came back."""
        self._unchecked = np.zeros(len(SITES), bool)

    def notice(self, ticks: ImuFrames) -> Bool[np.ndarray, "tick site"] | None:
        """The ticks that lie before a sensor's return, if any sensor's heading is in doubt."""
        time = np.where(ticks.measured, ticks.time[:, None], -np.inf)
        last = np.maximum.accumulate(np.vstack([self._heard_at, time]))
        back = np.isfinite(last[:-1]) & (time > last[:-1] + _SILENCE)
        self._heard_at, self.at = last[-1], np.maximum(self.at, np.where(back, time, -np.inf).max(0))
        self._unchecked |= back.any(0)
        return self._unchecked & (ticks.time[:, None] < self.at) if self._unchecked.any() else None

    def check(self, pointings: Complex[np.ndarray, "tick site"]) -> tuple[np.ndarray, np.ndarray]:
        """For each sensor, by how much its heading has jumped, and how uncertain it has become."""
        heard = pointings.any(0)
        if not (heard & ~self._unchecked).any():  # all were silent, so the steadiest one leads
            self._unchecked[(heard / LINED_UP).argmax()] = False
        others = pointings @ (~self._unchecked / LINED_UP**2)
        agreement = pointings * np.exp(-1j * np.angle(others))[:, None] * (others != 0)[:, None]
        count, total = (agreement != 0).sum(0), agreement.sum(0)
        known = self._unchecked & (count >= _LEAST_TICKS) & (np.abs(total) > _STEADY * count)
        self._unchecked &= ~known
        apart = np.angle(total) * known
        return apart * (np.abs(apart) > _JUMP), np.minimum(np.abs(apart) / 2, LINED_UP)
