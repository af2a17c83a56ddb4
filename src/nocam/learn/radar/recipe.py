"""The `radar` recipe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from nocam.errors import NocamError, unknown
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.radar.data import RadarData
from nocam.learn.radar.denoiser import CONDITIONS
from nocam.learn.radar.network import RadarNetwork
from nocam.learn.radar.simulated import Motions
from nocam.learn.radar.windows import Variety
from nocam.learn.recipe import Recipe
from nocam.radar.labelled import Labelled
from nocam.radar.locator import MAX_POINTS

VALIDATION_NAME = "val"


@dataclass(frozen=True)
class RadarRecipe(Recipe):
    """mmDiff's two stages and four conditions, on a light causal encoder."""

    name: ClassVar[str] = "radar"
    kind: ClassVar[str] = "radar"

    steps: int = 12_000
    learning_rate: float = 3e-3
    validate_every: int = 1000

    width: int = 224
    layers: int = 2
    conditions: tuple[str, ...] = CONDITIONS
    """What the denoiser is given. With none there is no denoiser, and the coarse pose is the result."""
    denoiser_width: int = 32
    denoiser_blocks: int = 1
    heads: int = 2
    neighbours: int = 16
    """Points in a joint's local context."""
    denoising_steps: int = 1
    hypotheses: int = 1
    """One starts from the coarse pose itself; more start around it, in opposite pairs."""
    denoiser_from: float = 0.95
    """The share of the run after which the denoiser trains too. Its losses never reach the first stage."""
    frozen: bool = False
    """Train the denoiser alone, on the first stage of the model that the run starts from."""
    new_person: float = 0.13
    """Uncertainty added for an unfamiliar body, as a typical share of a keypoint's distance from the pelvis."""
    own_doubt: float = 0.8
    """The share of the fitted radius that it is added to, since the encoder already doubts such a body more."""

    pretraining_steps: int = 2000
    """On simulated clouds alone, before a run from scratch that is given both motions and real data."""
    simulated: float = 0.55
    """The share of simulated windows in such a run."""
    simulated_frames: int = 3_000_000
    """About so many are simulated, and then used again and again. Each takes 1.6 kB of memory."""
    batch_frames: int = 2304
    window_lengths: tuple[int, ...] = (24, 32, 48, 96)
    mirror: float = 0.5
    """The share of windows that are mirrored, and the share that run backward."""
    vary_body: float = 0.7
    """The share replayed on a body of another size and other proportions."""
    vary_style: float = 0.8
    """The share in which limbs are held a little differently, and movements are larger or smaller."""
    vary_pace: float = 0.8
    """The share replayed faster or slower; and with a few points lost; and a few centimetres aside."""
    vary_place: float = 0.3
    """The share moved elsewhere in the room."""
    vary_device: float = 0.12
    """The share with each of: another frame rate, far fewer points, clutter, another or no intensity, and so on."""
    hints: float = 0.2
    """The share in which the person's height is given; and in which the radar's is withheld."""
    leave_out: int = -1
    """A subject to keep out of training and validation."""
    credit: str = ""
    """The data's source and licence, for the model file."""

    def __post_init__(self) -> None:
        if wrong := next((name for name in self.conditions if name not in CONDITIONS), None):
            raise unknown("condition", wrong, CONDITIONS)
        sizes = "width", "layers", "denoiser_blocks", "heads", "neighbours", "denoising_steps", "hypotheses"
        if wrong := next((name for name in (*sizes, "batch_frames") if getattr(self, name) < 1), None):
            raise NocamError(f"The setting {wrong} is {getattr(self, wrong)}. Expected 1 or more.")
        if self.denoiser_width < 2 or self.denoiser_width % self.heads:
            raise NocamError(f"The setting denoiser_width is {self.denoiser_width}. Expected a multiple of heads.")
        if self.neighbours > MAX_POINTS or min(self.window_lengths, default=0) < 1:
            raise NocamError(f"Expected at most {MAX_POINTS} neighbours, and window_lengths of 1 or more.")
        self.at_least(0, "pretraining_steps", "simulated_frames")
        self.require("simulated", 0 <= self.simulated <= 1, "a share from 0 to 1")
        if self.frozen and not self.conditions:
            raise NocamError("With frozen=true and no conditions there is nothing to train. Give some conditions.")

    def data(self, paths: Sequence[Path]) -> RadarData:
        return self.data_from(*self.read(paths))

    def read(self, paths: Sequence[Path]) -> tuple[list[Labelled], list[Labelled]]:
        """Training and validation data. Files named val*.npz validate; without any, the end of each recording does."""
        training: list[Labelled] = []
        validation: list[Labelled] = []
        for path in paths:
            kept = [one for one in read_radar_dataset(path) if self.leave_out < 0 or one.subject != self.leave_out]
            (validation if path.stem.startswith(VALIDATION_NAME) else training).extend(kept)
        return (training, validation) if validation else split_off(training)

    def data_from(
        self, training: Sequence[Labelled], validation: Sequence[Labelled], motions: Motions | None = None
    ) -> RadarData:
        return RadarData(self, training, validation, motions)

    @property
    def variety(self) -> Variety:
        return Variety(
            self.mirror, self.vary_body, self.vary_pace, self.vary_place, self.vary_device, self.hints, self.vary_style
        )

    def network(self) -> RadarNetwork:
        return RadarNetwork(self)


def split_off(recordings: Sequence[Labelled], share: float = 0.1) -> tuple[list[Labelled], list[Labelled]]:
    """Each recording without its end, and the ends."""
    cuts = [(one, round(len(one) * (1 - share))) for one in recordings]
    return [one.cut(0, at) for one, at in cuts if at], [one.cut(at, len(one)) for one, at in cuts if at < len(one)]
