"""How high the pelvis is: on the ground, which is level except while the model says that the wearer climbs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

# Chosen on the validation subjects.
CLIMBING = (0.2, 0.6)
"""The probabilities below which a climb ends, and above which it starts."""
SETTLE, REMEMBER, CATCH_UP, LEVEL = 0.05, 0.5, 0.1, 1.0
"""Seconds in which the height follows the ground; for which that correction is remembered; in which it is taken back
when a climb turns out to have begun; and in which ground that is nearly the floor becomes the floor."""
NEARLY_FLOOR = 0.14
"""Metres: less than a step."""
_HELD = 0.06
"""Metres. Ground that sinks is held up by nearly this much at first, and not at all from four times that depth."""


class Elevation:
    def __init__(self) -> None:
        self._ground = 0.0
        self.restart()

    def restart(self) -> None:
        """The next frame rests on the same ground, whatever the last one's height was."""
        self._carried: tuple[float | None, float, bool] = None, 0.0, False

    def advance(
        self,
        elapsed: Float[np.ndarray, " frame"],
        rises: Float[np.ndarray, " frame"],
        resting: Float[np.ndarray, " frame"],
        clearance: Float[np.ndarray, " frame"],
        climbing: Float[np.ndarray, " frame"] | None,
    ) -> list[float]:
        """`rises` are the model's; `resting` is the pelvis's height over the body's lowest point."""
        ground, (height, corrected, climbs), heights = self._ground, self._carried, []
        chances = [0.0] * len(elapsed) if climbing is None else climbing.tolist()
        for seconds, rise, lowest, gap, chance in zip(
            elapsed.tolist(), rises.tolist(), resting.tolist(), clearance.tolist(), chances, strict=True
        ):
            above = lowest + gap if gap > 0 else lowest
            climbs = chance > CLIMBING[not climbs]
            if height is None:
                height = ground + above
            elif climbs:
                back = corrected * seconds / (CATCH_UP + seconds)
                height, corrected = height + rise - back, corrected - back
                ground = height - above
            else:
                if -NEARLY_FLOOR < ground < NEARLY_FLOOR:
                    ground *= LEVEL / (LEVEL + seconds)
                free = height + rise
                height = max(free + (ground + above - free) * seconds / (SETTLE + seconds), ground + lowest)
                corrected = (corrected + height - free) * REMEMBER / (REMEMBER + seconds)
            # A false descent is brief and shallow, and must not put the feet under the floor.
            heights.append(height + (min(-ground, _HELD + ground / 4) if -4 * _HELD < ground < 0 else 0))
        self._ground, self._carried = ground, (height, corrected, climbs)
        return heights
