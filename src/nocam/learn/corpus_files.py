"""The motion capture to train on, and how to read it, whichever the recipe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from scipy.ndimage import gaussian_filter1d

from nocam.body.motion import Motion
from nocam.formats.datasets.body_model import load_body_model
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.corpus import motion_files, read_clips, subjects_in
from nocam.formats.motion.osim import read_osim
from nocam.imu.denoiser import CONDITIONAL, PRIOR
from nocam.imu.estimator import PoseEstimator
from nocam.imu.models import ImuModel
from nocam.imu.recording import TICK
from nocam.learn.trackers import load_fastest

if TYPE_CHECKING:
    from nocam.files import PathLike
    from nocam.runtime.model import Model


class CorpusFiles(list[Path]):
    """Paths for `Recipe.data` that bring their options along, so that no recipe needs to know of them."""

    def __init__(
        self,
        paths: Iterable[PathLike],
        body_model: PathLike | None = None,
        rate: float | None = None,
        start_from: Model | None = None,
        osim: PathLike | None = None,
    ) -> None:
        """Missing root motion comes from `start_from` if that is a tracker, and else from the shipped model."""
        super().__init__(map(Path, paths))
        self._body_model, self._rate = load_body_model(body_model), rate
        self.osim = None if osim is None else read_osim(osim)
        tracks = start_from and start_from.description["kind"] in ("imu", PRIOR, CONDITIONAL)
        self._tracker = start_from.path if start_from and tracks else None

    @staticmethod
    def of(paths: Iterable[PathLike]) -> CorpusFiles:
        return paths if isinstance(paths, CorpusFiles) else CorpusFiles(paths)

    def read(self) -> tuple[set[str], Iterator[Clip]]:
        """Everyone in the files, at once; and their clips, one at a time."""
        files = motion_files(self, training=True)
        clips = read_clips(files, None, self._rate, self._body_model)
        tracker = cache(lambda: load_fastest(self._tracker))
        complete = (clip if clip.travels else with_root_motion(clip, tracker()) for clip in clips)
        return set().union(*map(subjects_in, files)), complete


def with_root_motion(clip: Clip, model: ImuModel) -> Clip:
    """The true poses, carried along the path that the model reads from the real sensors (DiffusionPoser's B.2)."""
    assert clip.sensors is not None  # only the data sets of real sensors lack a path
    truth = clip.motion
    estimate = PoseEstimator(truth.skeleton, model).track(clip.sensors)
    root = estimate.positions[:, 0].copy()
    root[:, 1] = truth.positions[:, 0, 1] + truth.skeleton.lowest(estimate.positions)
    # The path has a corner at each tick, which simulated sensors would feel as a blow.
    root = gaussian_filter1d(root, TICK * truth.fps if len(truth) > 1 else 1, axis=0, mode="nearest")
    return replace(clip, motion=Motion.from_rotations(truth.skeleton, truth.time, truth.rotations, root), travels=True)
