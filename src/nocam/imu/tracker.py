"""Tracking IMUs frame by frame."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.editing import standing
from nocam.body.motion import Pose
from nocam.body.skeleton import CONTACT_NAMES, DEFAULT_HEIGHT, Skeleton
from nocam.errors import NocamError
from nocam.imu.estimator import PoseEstimator
from nocam.imu.inbox import Inbox
from nocam.imu.live_calibration import LiveCalibrator
from nocam.imu.models import DenoisingSteps, load_imu_model
from nocam.imu.poses import pose_name
from nocam.imu.quality import Quality
from nocam.imu.recording import ImuFrames, ImuSample
from nocam.imu.sites import SITES, site_index

if TYPE_CHECKING:
    from nocam.files import PathLike


class ImuTracker:
    """One wearer's pose, from whichever sensors have spoken. No sample means lost.

    Unless `calibrated`, samples are what sensors report, and the wearer first stands still in `pose` for a second.
    Until then, poses are that stance with `present` false.
    """

    def __init__(
        self,
        height: float = DEFAULT_HEIGHT,
        calibrated: bool = False,
        pose: str = "arms-down",
        model: PathLike | None = None,
        denoising_steps: DenoisingSteps = None,
    ) -> None:
        self.skeleton = Skeleton.from_height(height)
        self._estimator = PoseEstimator(self.skeleton, load_imu_model(model, denoising_steps))
        self._pose = pose_name(pose)
        self._calibrator = None if calibrated else LiveCalibrator(self._pose)
        self._waiting = replace(standing(self.skeleton, 0, 1, self._pose)[0], present=False)
        self._inboxes: dict[int, Inbox] = {}
        self._last: Pose | None = None

    @property
    def quality(self) -> Quality | None:
        """How well each sensor is calibrated. None until the wearer has stood still, and for `calibrated` samples."""
        return self._calibrator.quality if self._calibrator else None

    def recalibrate(self) -> None:
        """Calibrate anew from the next stance. The wearer keeps their place, and then faces +Z."""
        if self._calibrator is None:
            raise NocamError("This tracker takes calibrated samples, so it has nothing to calibrate.")
        self._calibrator = LiveCalibrator(self._pose)
        self._estimator.restart()
        if self._last:
            moved = (self._last.positions[0] - self._waiting.positions[0]) * np.array([1, 0, 1], np.float32)
            self._waiting = replace(self._waiting, positions=self._waiting.positions + moved)

    def step(self, time: float, samples: Mapping[str, Any]) -> Pose:
        """Push one instant's samples and return its pose.

        A site takes `(wxyz, acceleration)`, either of which may be None, or an `ImuSample`. An insole takes 0 or 1.
        """
        self._check(time)
        for site, sample in samples.items():
            if sample is None:
                continue
            if site in CONTACT_NAMES and not isinstance(sample, ImuSample):
                sample = ImuSample(time, contact=sample)
            elif not isinstance(sample, ImuSample):
                if not hasattr(sample, "__len__") or len(sample) != 2:
                    raise NocamError(f"The sample of {site} is {sample!r}. Expected (wxyz, acceleration).")
                sample = ImuSample(time, *sample)
            self.push(site, sample)
        return self.pose(time)

    def push(self, site: str, sample: ImuSample) -> None:
        """Queue a sample of a site, or of an insole such as "left_heel". Its time is on the clock of `pose`."""
        insole = site in CONTACT_NAMES
        if insole == (sample.contact is None):
            raise NocamError(f"{site}: insoles, and they alone, take `contact`. Insoles: {', '.join(CONTACT_NAMES)}.")
        index = len(SITES) + CONTACT_NAMES.index(site) if insole else site_index(site)
        if index not in self._inboxes:
            self._inboxes[index] = Inbox(site)
        self._inboxes[index].push(sample)

    def pose(self, time: float) -> Pose:
        """The pose at `time`, from the samples pushed with times up to it."""
        self._check(time)
        if self._last and time == self._last.time:
            return self._last
        row = np.full((1, len(SITES) + len(CONTACT_NAMES), 7), np.nan, np.float32)
        for index, inbox in self._inboxes.items():
            row[0, index] = inbox.take(time)
        sensors, insoles = row[:, : len(SITES)], row[:, len(SITES) :, 0]
        frames: ImuFrames | None = ImuFrames(np.array([time], float), sensors[..., :4], sensors[..., 4:], insoles)
        if self._calibrator and frames:
            frames = self._calibrator.apply(frames)
            self._estimator.bend = self._calibrator.bend
        self._last = self._estimator.advance(frames)[0] if frames else replace(self._waiting, time=time)
        return self._last

    def _check(self, time: float) -> None:
        if not math.isfinite(time) or (self._last and time < self._last.time):
            last = f" after {self._last.time:g} s" if self._last else ""
            raise NocamError(
                f"The time is {time:g} s{last}. Expected seconds that ascend; start a new tracker to go back."
            )
