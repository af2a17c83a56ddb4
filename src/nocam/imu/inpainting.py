"""DiffusionPoser's tracking: each new frame is inpainted into a window of the frames before it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import Skeleton
from nocam.imu.denoiser import Denoiser, layout_of
from nocam.imu.recording import TICK
from nocam.imu.sites import SITE_JOINTS, SITES
from nocam.imu.window import FILTER, Layout, smoothed

if TYPE_CHECKING:
    from jaxtyping import Float


class Inpainter:
    """Sensors in, frames of features out, for any skeleton. A tick's noise comes from the seed and its number."""

    def __init__(self, denoiser: Denoiser, layout: Layout, seed: int = 0) -> None:
        self.denoiser, self.layout, self.seed = denoiser, layout, seed

    def initial(self) -> np.ndarray:
        """The state of a cold start: one record."""
        fields = [
            ("ticks", np.int64),
            ("window", np.float32, (self.denoiser.frames, self.layout.size)),
            ("acceleration", np.float32, (len(FILTER) - 1, len(SITES), 3)),
        ]
        return np.array((0, np.nan, np.nan), fields)

    def advance(
        self,
        wxyz: Float[np.ndarray, "tick 13 4"],
        acceleration: Float[np.ndarray, "tick 13 3"],
        insoles: Float[np.ndarray, "tick 4"],
        height: Float[np.ndarray, " 1"],
        state: np.ndarray,
    ) -> tuple[Float[np.ndarray, "1+tick feature"], np.ndarray]:
        """The frame before these ticks, then theirs; and the next state."""
        accelerations = np.concatenate([state["acceleration"], acceleration])
        sensed = self.layout.sensed(wxyz, smoothed(accelerations)[-len(wxyz) :], insoles)
        window, frames = state["window"], list[np.ndarray]()
        for tick, frame in enumerate(sensed, int(state["ticks"])):
            start, held = self._shifted(window, frame) if tick else self._cold(frame)
            measured = ~np.isnan(frame)
            heading = self.layout.heading(start[-1], measured)
            rng = np.random.default_rng([self.seed, tick])
            filled = self.denoiser.fill(self.layout.to_network(start, heading), held, measured, height, rng)
            fresh = slice(-1 if tick else 0, None)
            window = start
            window[fresh] = np.where(held[fresh], start[fresh], self.layout.from_network(filled[fresh], heading))
            frames += [window[-1].copy()] if frames else list(window[-2:].copy())
        carried = state["ticks"] + len(wxyz), window, accelerations[len(wxyz) :]
        return np.stack(frames), np.array(carried, state.dtype)

    def _shifted(self, window: np.ndarray, sensed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The history, then a copy of its last frame with the measurements written in; and what to hold of that."""
        held = np.ones_like(window)
        held[-1] = ~np.isnan(sensed)
        return np.vstack([window[1:], np.where(held[-1], sensed, window[-1])]), held

    def _cold(self, sensed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With no history, the whole window is inpainted, as if the measured segments had been still all along."""
        known = np.tile(sensed, (self.denoiser.frames, 1))
        earlier = self.layout.unpack(known[:-1])
        earlier.acceleration[...] = earlier.contacts[...] = np.nan
        standing = self.layout.turned(self.layout.centre, self.layout.heading(sensed))
        return np.where(np.isnan(known), standing, known), (~np.isnan(known)).astype(np.float32)


class InpaintingModel:
    """An `ImuModel`. It draws one sample a tick, so it has no uncertainty to give."""

    def __init__(self, denoiser: Denoiser, seed: int = 0) -> None:
        self.path, self.layout = denoiser.model.path, layout_of(denoiser.model)
        self._inpainter = Inpainter(denoiser, self.layout, seed)

    def initial(self) -> np.ndarray:
        return self._inpainter.initial()

    def run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        frames, state = self._inpainter.advance(**inputs)
        out = estimates(frames, self.layout, Skeleton.from_height(inputs["height"].item()))
        # A sensor that the skeleton has no place for tells the network nothing, but still turns its own joint.
        for site in np.setdiff1d(np.arange(len(SITES)), self.layout.sites):
            worn = ~np.isnan(inputs["wxyz"][:, site, 0])
            out["rotations"][worn, SITE_JOINTS[site]] = rot.to_matrix(inputs["wxyz"][worn, site])
        return {**out, "next_state": state}


def estimates(frames: Float[np.ndarray, "1+tick feature"], layout: Layout, skeleton: Skeleton) -> dict[str, np.ndarray]:
    """What an `ImuModel` says of each frame but the first. The coming tick is taken to go on as the last one went."""
    wxyz, parts = layout.on_body(layout.rotations(frames)), layout.unpack(frames)
    step = np.insert(parts.step[1:], 1, np.diff(parts.height[:, 0]), axis=1)
    return {
        "rotations": rot.to_matrix(wxyz[1:]),
        "spin": rot.to_rotvec(rot.multiply(wxyz[1:], rot.inverse(wxyz[:-1]))) / TICK,
        "velocity": step / TICK,
        "clearance": parts.height[1:, 0] + skeleton.lowest(skeleton.positions(wxyz[1:])),
        "contacts": parts.contacts[1:],
    }
