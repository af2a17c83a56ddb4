"""Where the wearer is: a Kalman filter that takes the IMUs' steps, and the radar's word on where they lead."""

from __future__ import annotations

import math

# Chosen on the validation subjects.
_SLIP, _SLIP_SECONDS = 0.25, 0.5
"""The error of the IMUs' speed as a share of it, and for how long such an error lasts."""
_WANDER = 0.6
"""Metres a second of that error for each metre of uncertainty in the ankles."""
_BLIND = 1.0
"""Metres a second of it while no sensor is heard."""
_RADAR_SECONDS = 0.3
"""The radar's errors last about this long, so frames closer together tell little more."""
_LEAD = 0.06
"""Seconds by which the radar's place is ahead of the IMUs' once their movements are matched: their velocity leads."""
_OUTLIER = 3.0


class Path:
    """Places on the floor are complex. The state is the place, and the error of the IMUs' velocity."""

    def __init__(self, place: complex, spread: float) -> None:
        self.place, self.slip, self._velocity = place, 0j, 0j
        self._covariance = spread**2, 0.0, 0.0

    def predict(self, seconds: float, step: complex, ankles: float, blind: bool) -> None:
        """`step` is the IMUs', in the radar's world; `ankles` their uncertainty there."""
        kept = math.exp(-seconds / _SLIP_SECONDS)
        reach = _SLIP_SECONDS * (1 - kept)
        self.place, self.slip = self.place + step + self.slip * reach, self.slip * kept
        self._velocity = step / max(seconds, 1e-3) + self.slip
        error = _BLIND if blind else _SLIP * abs(step) / max(seconds, 1e-3) + _WANDER * ankles
        place, shared, slip = self._covariance
        fresh = error**2 * (1 - kept**2)
        self._covariance = (
            place + 2 * reach * shared + reach**2 * slip + fresh * seconds * min(seconds / 3, 2 * _SLIP_SECONDS),
            kept * (shared + reach * slip) + fresh * reach / 2,
            kept**2 * slip + fresh,
        )

    def correct(self, seen: complex, spread: float, seconds: float) -> None:
        """`seconds` have passed since the radar's last frame."""
        place, shared, slip = self._covariance
        miss = seen - _LEAD * self._velocity - self.place
        noise = spread**2 * max(_RADAR_SECONDS / max(seconds, 1e-3), 1)
        noise *= max(abs(miss) / (_OUTLIER * math.sqrt(place + spread**2)), 1)
        gain, slip_gain = place / (place + noise), shared / (place + noise)
        self.place, self.slip = self.place + gain * miss, self.slip + slip_gain * miss
        self._covariance = place * (1 - gain), shared * (1 - gain), slip - slip_gain * shared
