"""What the radar makes of the IMUs' pose: the network reads the points, then the tracker's pose has its say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.skeleton import FOLLOWS
from nocam.fusion.anchor import Anchor
from nocam.fusion.history import History
from nocam.fusion.limbs import Limbs
from nocam.fusion.movement import on_floor, turned
from nocam.fusion.wearer import Fix
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from jaxtyping import Complex, Float


class Corrections(NamedTuple):
    time: Float[np.ndarray, " frame"]
    """On the IMUs' clock."""
    place: Complex[np.ndarray, " frame"]
    """Of the pelvis."""
    bend: Float[np.ndarray, "frame 24 5"]
    """See `nocam.fusion.posing`."""


class Combiner:
    def __init__(self, history: History, model: Model, ahead: bool) -> None:
        """With `ahead`, a frame's correction also draws on the later ones that come in the same call."""
        self._history, self._model, self._head = history, model, int(ahead)
        self._anchor, self._state, self._limbs = Anchor(0j), model.initial(), Limbs()

    def correct(self, fixes: Sequence[Fix]) -> Corrections:
        """The next frames. Only the first may be `fresh`."""
        first, history = fixes[0], self._history
        time, pose_time = np.array([(one.time - one.delay, one.time - one.pose_delay) for one in fixes]).T
        turn, held = np.array([one.turn for one in fixes]), np.array([one.held for one in fixes])
        seen = np.array([one.sighting.keypoints for one in fixes])
        # The tracker's poses are a little older, so they are moved on as the IMUs moved.
        seen += turned(np.subtract(*history.keypoints(np.array([time, pose_time]))), turn[:, None])
        place = on_floor(seen[:, 0])
        if first.fresh:
            self._anchor, self._state = Anchor(complex(place[0])), self._model.initial()
        given = self._anchor.inputs(history, time, turn, [one.echoes for one in fixes], first.radar_height)

        turns, radius = np.zeros_like(given["wxyz"]), given["uncertainty"]
        turns[..., 0] = 1
        if not first.blind:
            out = self._model.run(**given, state=self._state)
            turns[..., 1:], radius, self._state = out["turns"][self._head], out["radius"][self._head], out["next_state"]
            turns, place = rot.normalise(turns), on_floor(given["scene"][:, :3] + out["shift"][self._head])
        ours = keypoints_of(history.skeleton.positions(rot.multiply(turns, given["wxyz"]).take(FOLLOWS, 1)))
        doubts = np.array([one.sighting.uncertainty for one in fixes])
        more, left = self._limbs.turns(time, ours, radius, given["sensors"], seen - seen[:, :1], doubts, held)
        share = radius * left / (given["uncertainty"] + 1e-6)
        share[:, 0] = 1
        return Corrections(time, place, np.dstack([rot.multiply(more, turns.take(FOLLOWS, 1)), share]))
