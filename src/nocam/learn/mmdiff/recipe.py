"""The recipes `mmdiff-mmfi` and `mmdiff-mmbody`. The setting `method` turns either into one of the baselines."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import inf
from pathlib import Path
from typing import ClassVar

from torch import nn

from nocam.errors import NocamError, unknown
from nocam.formats.datasets import mmbody, mmfi
from nocam.formats.datasets.take import Split, Take
from nocam.learn.mmdiff.attention import Transformer
from nocam.learn.mmdiff.data import TakeData, takes_of
from nocam.learn.mmdiff.denoiser import LOCAL_HEADS, PublishedDenoiser, Sizes
from nocam.learn.mmdiff.diffusion import PoseDiffusion
from nocam.learn.mmdiff.encoders import Point4DConvolution, PointTransformer
from nocam.learn.mmdiff.first_stage import GlobalContext, Input, StackingStage
from nocam.learn.mmdiff.mmmesh import MmMesh
from nocam.learn.mmdiff.network import MmDiffNetwork
from nocam.learn.mmdiff.poseformer import PoseFormer
from nocam.learn.radar.denoiser import CONDITIONS
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.recipe import Optimiser, Recipe

REFINERS = ("mmdiff", "diffpose", "poseformer")
METHODS = (*REFINERS, "coarse", "p4transformer", "pointtransformer", "mmmesh")
_VALIDATING = 20
"""One training recording in so many validates instead."""


@dataclass(frozen=True)
class MmDiffRecipe(Recipe):
    """The settings of both recipes, with MM-Fi's values."""

    columns: ClassVar[int]
    encoder: ClassVar[str]
    """The baseline whose point encoder mmDiff uses."""

    steps: int = 100_000
    optimiser: Optimiser = "adamw"
    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    ema: float = 0.999
    validate_every: int = 2000

    method: str = "mmdiff"
    """`coarse` is the first stage alone; `diffpose` and `poseformer` are other refiners of it."""
    batch_size: int = 16
    """Windows in a step, in each process. The first stage learns from their last frames."""
    window: int = 32
    """Frames in a window, for a refiner and for `mmmesh`."""
    refiner_from: float = 0.8
    """The share of the run after which the first stage stays as it is, and the refiner trains."""
    frozen: bool = False
    """Train the refiner alone, on the first stage of the model that the run starts from."""
    check: bool = True
    """Stop if the data set's files contradict what is assumed of them."""
    credit: str = ""
    """The data's source and licence, for the model file."""

    points: int = 150
    """The most that are kept of one frame."""
    stack: int = 5
    """Frames whose points are seen together."""
    width: int = 512
    layers: int = 5
    heads: int = 4
    head_width: int = 128
    feedforward: int = 256
    joint_width: int = 32
    point_blocks: int = 5
    """Of the Point Transformer, as are the next two."""
    point_width: int = 128
    neighbours: int = 16
    spatial_stride: int = 32
    """Points for each anchor of the 4D convolution, whose ball the next two describe."""
    radius: float = 0.1
    samples: int = 32

    conditions: tuple[str, ...] = ("global", "temporal", "limbs")
    denoiser_width: int = 96
    denoiser_blocks: int = 5
    denoiser_heads: int = 4
    dropout: float = 0.25
    history: int = 8
    """Earlier coarse poses, for the temporal context and for `poseformer`."""
    limb_width: int = 1024
    limb_weight: float = 10.0
    local_layers: int = 5
    local_neighbours: int = 50
    moving_anchors: bool = True
    """The local context follows the pose that is being denoised; otherwise it stays at the coarse pose."""
    first_beta: float = 1e-4
    last_beta: float = 1e-3
    noise_levels: int = 51
    start_level: int = 24
    denoising_steps: int = 3
    """Evenly from `start_level` to level 0."""
    hypotheses: int = 1
    poseformer_width: int = 32
    """For each joint."""
    poseformer_layers: int = 4

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if wrong := next((name for name in self.conditions if name not in CONDITIONS), None):
            raise unknown("condition", wrong, CONDITIONS)
        self.at_least(1, *(field.name for field in fields(self) if field.type == "int" and field.name != "start_level"))
        self.at_least(0, "start_level", "limb_weight")
        self.at_least(2, "width")
        for name, fits, expected in [
            ("frozen", self.method in REFINERS or not self.frozen, f"false: {self.method} has no second stage"),
            ("refiner_from", 0 < self.refiner_from < 1, "more than 0 and less than 1"),
            ("radius", 0 < self.radius < inf, "metres above 0"),
            ("dropout", 0 <= self.dropout < 1, "0 or more, and less than 1"),
            ("first_beta", 1e-6 <= self.first_beta <= self.last_beta, f"from 1e-6 to last_beta, {self.last_beta}"),
            ("last_beta", self.last_beta * self.noise_levels < 10 and self.last_beta < 1, "a smaller number"),
            ("start_level", self.start_level < self.noise_levels, f"less than noise_levels, {self.noise_levels}"),
            ("denoising_steps", self.denoising_steps <= self.start_level + 1, "at most start_level + 1"),
            ("denoiser_width", self.denoiser_width % LOCAL_HEADS == 0, f"a multiple of {LOCAL_HEADS}"),
            ("denoiser_heads", self.denoiser_width % self.denoiser_heads == 0, "a divisor of denoiser_width"),
            ("poseformer_width", self.poseformer_width >= 8, "8 or more"),
        ]:
            self.require(name, fits, expected)
        if self.method == "mmmesh":
            self.at_least(8, "points")
        elif self._four_dimensional:
            self.at_least(max(self.samples, self.spatial_stride), "points")
        else:
            self.require("point_blocks", self.width >> (self.point_blocks - 1) > 0, "fewer, or a greater width")
            self.require("neighbours", self.neighbours <= self.points * self.stack, "at most points times stack")
        if self.method == "mmdiff" and "local" in self.conditions:
            self.require("local_neighbours", self.local_neighbours <= self.points * self.stack, "fewer")

    @property
    def _four_dimensional(self) -> bool:
        return (self.method if self.method.endswith("transformer") else self.encoder) == "p4transformer"

    @property
    def first_window(self) -> int:
        """The frames of a window that the first stage learns from."""
        return self.window if self.method == "mmmesh" else 1

    @property
    def given(self) -> Input:
        return Input(self.columns, self.points, self.stack, self.history, centred=self.kind != RadarRecipe.kind)

    @abstractmethod
    def read(self, root: Path) -> Split:
        """The data set in this folder."""

    def takes(self, paths: Sequence[Path]) -> tuple[list[Take], list[Take]]:
        """To train and to validate on. No test recording is among them."""
        if len(paths) != 1:
            raise NocamError(f"{self.name} reads one folder, and {len(paths)} paths were given. Give the data set's.")
        takes = self.read(paths[0]).training
        if len(takes) < 2:
            raise NocamError(
                f"{paths[0]} has {len(takes)} recordings to train on. Expected two or more: one validates."
            )
        return [take for at, take in enumerate(takes) if at % _VALIDATING != 1], takes[1::_VALIDATING]

    def data(self, paths: Sequence[Path]) -> TakeData:
        length = self.window if self.method in REFINERS else self.first_window
        return TakeData(*self.takes(paths), self.given, self.batch_size, length, [self.credit] if self.credit else [])

    def _first_stage(self) -> StackingStage:
        if self.method == "mmmesh":
            return MmMesh(self.given)
        tokens: nn.Module = (
            Point4DConvolution(self.columns, self.width, self.points // self.spatial_stride, self.radius, self.samples)
            if self._four_dimensional
            else PointTransformer(self.columns, self.width, self.point_blocks, self.point_width, self.neighbours)
        )
        transformer = Transformer(self.width, self.layers, self.heads, self.head_width, self.feedforward)
        pooled = self.method.endswith("transformer")
        return GlobalContext(self.given, tokens, transformer, self.width, self.joint_width, pooled)

    def _refiner(self) -> PoseDiffusion | PoseFormer | None:
        if self.method not in REFINERS:
            return None
        if self.method == "poseformer":
            return PoseFormer(1 + self.history, self.poseformer_width, self.poseformer_layers)
        sizes = Sizes(
            self.denoiser_width, self.denoiser_blocks, self.denoiser_heads, self.dropout, self.local_layers,
            self.local_neighbours, self.limb_width,
        )  # fmt: skip
        conditions = self.conditions if self.method == "mmdiff" else ()
        return PoseDiffusion(PublishedDenoiser(conditions, self.joint_width, self.columns, sizes), self)

    def network(self) -> MmDiffNetwork:
        return MmDiffNetwork(self, self._first_stage(), self._refiner())


@dataclass(frozen=True)
class MmFiRecipe(MmDiffRecipe):
    """It also trains on labelled radar data sets (.npz), and its models run in the radar tracker."""

    name: ClassVar[str] = "mmdiff-mmfi"
    kind: ClassVar[str] = RadarRecipe.kind
    columns: ClassVar[int] = 5
    encoder: ClassVar[str] = "pointtransformer"

    protocol: int = mmfi.Reading.protocol
    split: str = mmfi.Reading.split
    filtered: bool = mmfi.Reading.filtered
    point_axes: str = mmfi.Reading.point_axes
    swap_sides: bool = mmfi.Reading.swap_sides

    def __post_init__(self) -> None:
        super().__post_init__()
        self._reading()

    def _reading(self) -> mmfi.Reading:
        return mmfi.Reading(**{field.name: getattr(self, field.name) for field in fields(mmfi.Reading)})

    def read(self, root: Path) -> Split:
        if not mmfi.recognises(root):
            raise NocamError(f"{root} is not MM-Fi's folder. Give the one that holds E01 to E04.")
        return mmfi.read_mmfi(root, self._reading())

    def takes(self, paths: Sequence[Path]) -> tuple[list[Take], list[Take]]:
        if not all(path.suffix.lower() == ".npz" for path in paths):
            return super().takes(paths)
        training, validation = ([take for one in part for take in takes_of(one)] for part in RadarRecipe().read(paths))
        if not (training and validation):
            raise NocamError(f"{paths[0]}: too few frames with a person. Give longer recordings of someone who moves.")
        return training, validation


@dataclass(frozen=True)
class MmBodyRecipe(MmDiffRecipe):
    """Its models need the true pelvis, so they serve the benchmark and track nobody."""

    name: ClassVar[str] = "mmdiff-mmbody"
    kind: ClassVar[str] = "radar-mmbody"
    columns: ClassVar[int] = mmbody.COLUMNS
    encoder: ClassVar[str] = "p4transformer"

    steps: int = 40_000
    points: int = 5000
    stack: int = 4
    width: int = 1024
    layers: int = 10
    heads: int = 8
    head_width: int = 256
    feedforward: int = 2048
    joint_width: int = 64
    conditions: tuple[str, ...] = CONDITIONS
    history: int = 6
    noise_levels: int = 25
    denoising_steps: int = 25
    hypotheses: int = 5

    def read(self, root: Path) -> Split:
        if not mmbody.recognises(root):
            raise NocamError(f"{root} is not mmBody's folder. Give the one that holds train and test.")
        return mmbody.read_mmbody(root, self.check)


RECIPES = MmFiRecipe(), MmBodyRecipe()
