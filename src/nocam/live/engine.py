"""Events in, poses out. It has no clock of its own, so the same events always give the same poses."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Pose
from nocam.body.skeleton import DEFAULT_HEIGHT
from nocam.formats.journal import Calibration, Cloud, Event, Frame, Placement, Sample, Settings
from nocam.fusion.tracker import FusedTracker
from nocam.imu.live_calibration import load_networks
from nocam.imu.tracker import ImuTracker
from nocam.radar.axes import in_world
from nocam.radar.recording import Mounting
from nocam.radar.tracker import RadarTracker

if TYPE_CHECKING:
    from nocam.files import PathLike
    from nocam.imu.quality import Quality

_LONGEST_GLIDE, _RADAR_SILENCE = 0.25, 1.0


class ImuEngine:
    """IMUs, with or without a radar."""

    def __init__(self, settings: Settings, model: PathLike | None = None) -> None:
        self._calibrated, self._mounting = settings.calibrated, settings.mounting or Mounting()
        self._tracker = (
            FusedTracker(settings.height, settings.calibrated, settings.pose, self._mounting, model)
            if settings.kind == "both"
            else ImuTracker(settings.height or DEFAULT_HEIGHT, settings.calibrated, settings.pose, model)
        )
        self.points: np.ndarray | None = None
        """The newest cloud, in the world."""
        self._seen = -math.inf
        self.sites: dict[str, str] = {}
        """By sensor. Replaced, never changed, so that any thread may read it."""
        self._begun = False

    @property
    def quality(self) -> Quality | None:
        return self._tracker.quality

    def apply(self, events: Iterable[Event]) -> list[Pose]:
        """The wearer's pose at the last frame among the events; none until calibrated."""
        poses = []
        for event in events:
            if isinstance(event, Sample):
                if site := self.sites.get(event.sensor):
                    self._tracker.push(site, event.data)
            elif isinstance(event, Frame) and self._begun:
                pose = self._tracker.pose(event.time)
                poses = [pose] if pose.present else []
            elif isinstance(event, Placement):
                others = {sensor: site for sensor, site in self.sites.items() if site != event.site}
                self.sites = {**others, event.sensor: event.site}
            elif isinstance(event, Calibration):
                if self._begun and not self._calibrated:
                    self._tracker.recalibrate()
                self._begun = True
            elif isinstance(event, Cloud) and isinstance(self._tracker, FusedTracker) and event.time > self._seen:
                self._tracker.see(event.time, event.points)
                self._seen, self.points = event.time, _shown_points(event, self._mounting, self._tracker.radar)
        return poses


@dataclass(frozen=True)
class _Glide:
    start: Pose
    end: Pose
    began: float
    seconds: float

    def at(self, time: float) -> Pose:
        start, end, share = self.start, self.end, np.array(min((time - self.began) / self.seconds, 1), np.float32)
        if share == 1:
            return replace(end, time=time)
        rotations = rot.blend(start.rotations, end.rotations, share)
        root = start.positions[0] + (end.positions[0] - start.positions[0]) * share
        positions = end.skeleton.positions(end.skeleton.to_world(rotations)) + root
        keypoints = end.keypoints
        if start.keypoints is not None and keypoints is not None:
            keypoints = start.keypoints + (keypoints - start.keypoints) * share
        return replace(end, time=time, rotations=rotations, positions=positions, keypoints=keypoints)


class RadarEngine:
    """A radar has 10 to 20 frames a second, so each person glides to their new pose until the next one is due."""

    quality = None

    def __init__(self, settings: Settings, model: PathLike | None = None) -> None:
        self._mounting = settings.mounting or Mounting()
        self._tracker = RadarTracker(settings.height, self._mounting, model)
        self.sites: dict[str, str] = {}
        self.points: np.ndarray | None = None
        """The newest cloud, in the world."""
        self._glides: dict[int, _Glide] = {}
        self._seen = self._shown = -math.inf

    def apply(self, events: Iterable[Event]) -> list[Pose]:
        """A pose for each person at the last frame among the events."""
        poses = []
        for event in events:
            if isinstance(event, Cloud) and event.time > self._seen:
                self._see(event)
            elif isinstance(event, Frame):
                self._shown = event.time
                if event.time - self._seen > _RADAR_SILENCE:
                    self._glides = {}
                poses = [glide.at(event.time) for glide in self._glides.values()]
        return poses

    def _see(self, cloud: Cloud) -> None:
        seconds, self._seen = min(cloud.time - self._seen, _LONGEST_GLIDE), cloud.time
        old, began = self._glides, self._shown if self._glides else cloud.time - 1
        self._glides = {
            pose.person: _Glide(old[pose.person].at(began) if pose.person in old else pose, pose, began, seconds)
            for pose in self._tracker.step(cloud.time, cloud.points)
        }
        self.points = _shown_points(cloud, self._mounting, self._tracker)


def _shown_points(cloud: Cloud, mounting: Mounting, tracker: RadarTracker) -> np.ndarray:
    places = in_world(cloud.points, mounting, tracker.radar_height)
    return places[np.isfinite(places[:, :3]).all(1)]


def warm_up() -> None:
    """Load now what calibration would load when it first needs it, and make the avatar stutter."""
    import_module("scipy.optimize")
    load_networks()


def engine_for(settings: Settings, model: PathLike | None = None) -> ImuEngine | RadarEngine:
    return (RadarEngine if settings.kind == "radar" else ImuEngine)(settings, model)
