"""Tracking IMUs frame by frame."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.editing import standing
from nocam.body.motion import Pose
from nocam.body.skeleton import CONTACT_NAMES, DEFAULT_HEIGHT, Skeleton
from nocam.errors import NocamError
from nocam.imu.estimator import PoseEstimator
from nocam.imu.inbox import LOST, Inbox
from nocam.imu.live_calibration import LiveCalibrator
from nocam.imu.models import DenoisingSteps, load_imu_model
from nocam.imu.poses import pose_name
from nocam.imu.quality import Quality
from nocam.imu.recording import ImuFrames, ImuSample
from nocam.imu.sites import SITES, site_index

if TYPE_CHECKING:
    from nocam.files import PathLike

# A row of all sites and insoles is gathered in a list, and `struct` is the quickest way from there to an array.
_PLACES = {name: slice(7 * index, 7 * index + 7) for index, name in enumerate((*SITES, *CONTACT_NAMES))}
_NOTHING = LOST * len(_PLACES)
_PACK = struct.Struct(f"{len(_NOTHING)}f").pack
_SENSORS, _INSOLES = np.split(np.arange(len(_NOTHING)).reshape(1, -1, 7), [len(SITES)], 1)
_PARTS = _SENSORS[..., :4].copy(), _SENSORS[..., 4:].copy(), _INSOLES[..., 0].copy()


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
        self._inboxes: dict[str, Inbox] = {}
        self._last: Pose | None = None

    @property
    def quality(self) -> Quality | None:
        """How well each sensor is calibrated. None until the wearer has stood still, and for `calibrated` samples."""
        return self._calibrator.quality if self._calibrator else None

    def recalibrate(self) -> None:
        """Calibrate anew from the next stance. The wearer keeps their place, and then faces +Z at Y = 0."""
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
        time = self._checked(time)
        for site, sample in samples.items():
            if sample is None:
                continue
            if isinstance(sample, ImuSample):
                self.push(site, sample)
            elif site in CONTACT_NAMES:
                self._inbox(site).push_contact(time, sample)
            else:
                try:
                    wxyz, acceleration = sample
                except (TypeError, ValueError):
                    raise NocamError(f"The sample of {site} is {sample!r}. Expected (wxyz, acceleration).") from None
                self._inbox(site).push_orientation(time, wxyz, acceleration)
        return self.pose(time)

    def push(self, site: str, sample: ImuSample) -> None:
        """Queue a sample of a site, or of an insole such as "left_heel". Its time is on the clock of `pose`."""
        if (site in CONTACT_NAMES) == (sample.contact is None):
            raise NocamError(f"{site}: insoles, and they alone, take `contact`. Insoles: {', '.join(CONTACT_NAMES)}.")
        self._inbox(site).push(sample)

    def _inbox(self, site: str) -> Inbox:
        if site not in self._inboxes:
            site = site if site in CONTACT_NAMES else SITES[site_index(site)]
            self._inboxes.setdefault(site, Inbox(site))
        return self._inboxes[site]

    def pose(self, time: float) -> Pose:
        """The pose at `time`, from the samples pushed with times up to it."""
        time = self._checked(time)
        if self._last and time == self._last.time:
            return self._last
        taken = [*_NOTHING]
        for site, inbox in self._inboxes.items():
            taken[_PLACES[site]] = inbox.take(time)
        row = np.frombuffer(_PACK(*taken), np.float32)
        frames: ImuFrames | None = ImuFrames(np.array([time]), *map(row.take, _PARTS))
        if self._calibrator and frames:
            frames = self._calibrator.apply(frames)
            self._estimator.bend = self._calibrator.bend
        self._last = self._estimator.advance(frames)[0] if frames else replace(self._waiting, time=time)
        return self._last

    def _checked(self, time: float) -> float:
        if not math.isfinite(time) or (self._last and time < self._last.time):
            last = f" after {self._last.time:g} s" if self._last else ""
            raise NocamError(
                f"The time is {time:g} s{last}. Expected seconds that ascend; start a new tracker to go back."
            )
        return float(time)
