"""The trials that an IMU evaluation runs on, and their sensors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.editing import chain
from nocam.body.motion import Motion
from nocam.errors import NocamError
from nocam.formats.datasets.body_model import load_body_model
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.corpus import read_clips
from nocam.formats.datasets.imu_datasets import off_bone
from nocam.imu.faults import Faults, lose
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import places_on_skin, simulate_imu
from nocam.imu.sites import SITES

if TYPE_CHECKING:
    from nocam.files import PathLike

SHORTEST_CLIP = 2.0
_MOST_NAMES = 4


class Trials:
    """The clips of 2 s or more in some files, read one at a time. Afterwards, `about` says what they were."""

    def __init__(
        self,
        paths: Sequence[PathLike],
        subjects: Iterable[str] | None = None,
        body_model: PathLike | None = None,
        rate: float | None = None,
        joined_minutes: float | None = None,
        seed: int = 0,
    ) -> None:
        self._body_model, self._joined_minutes, self._seed = load_body_model(body_model), joined_minutes, seed
        subjects = None if subjects is None else set(subjects)
        self._unscored = set(subjects or ())
        self._clips = read_clips(paths, subjects, rate, self._body_model)
        names = [Path(path).absolute().name for path in paths]
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        self._names = ", ".join(names[:_MOST_NAMES]) + more
        self.count, self._seconds, self._on_the_spot = 0, 0.0, 0
        self._off_bone: list[float] = []

    def __iter__(self) -> Iterator[Clip]:
        seen = set()
        for clip in self._chosen():
            self.count += 1
            self._seconds += clip.seconds
            self._on_the_spot += not clip.travels
            if clip.sensors is not None:
                self._off_bone.append(float(np.nanmean(off_bone(clip.sensors, clip.motion))))
            yield replace(clip, name=f"{clip.name} ({self.count})") if clip.name in seen else clip
            seen.add(clip.name)
        if not self.count:
            raise NocamError(f"{self._names}: no clip of {SHORTEST_CLIP:g} s or more. Check the files and --subjects.")

    def _long_enough(self) -> Iterator[Clip]:
        for clip in self._clips:
            if len(clip.motion) > 2 and clip.seconds >= SHORTEST_CLIP:
                self._unscored.discard(clip.subject)
                yield clip

    def _chosen(self) -> Iterable[Clip]:
        clips = self._long_enough()
        if not self._joined_minutes or not (parts := [*clips]):
            return clips
        if not all(part.travels for part in parts):
            raise NocamError(f"{self._names}: clips without root motion can't be joined. Leave out --joined.")
        motion = joined([part.motion for part in parts], 60 * self._joined_minutes, self._seed)
        return [Clip("joined", "", motion, skin=next(p.skin for p in parts if p.motion.skeleton is motion.skeleton))]

    @property
    def recorded(self) -> int:
        """How many of the clips have real sensors."""
        return len(self._off_bone)

    def about(self, sensors: str) -> str:
        """`sensors` says which were used."""
        parts = [f"{self._names}: {self.count} clips, {self._seconds / 60:.1f} minutes.", sensors]
        if self._unscored:
            parts.append(f"Warning: these subjects have no clip to score: {', '.join(sorted(self._unscored))}.")
        if self.recorded:
            parts.append(f"The data's real sensors lie {np.mean(self._off_bone):.1f}° off their bones on average.")
        if self._on_the_spot:
            parts.append(
                f"{self._on_the_spot} clips have no root motion: they give no RE, Slide or Contact F1, "
                "and their Jitter is relative to the pelvis."
            )
        parts.append(
            f"Joints and simulated sensors lie on the body model {self._body_model.name}."
            if self._body_model
            else "No body model was given, so JPE and simulated sensors are not on SMPL's body: "
            "these figures are not comparable with the paper's."
        )
        return " ".join(parts)


def joined(motions: Sequence[Motion], seconds: float, seed: int) -> Motion:
    """A long recording made of clips."""
    rng = np.random.default_rng(seed)
    chosen: list[Motion] = []
    while seconds > 0:
        chosen.append(motions[int(rng.integers(len(motions)))])
        seconds -= len(chosen[-1]) / chosen[-1].fps
    return chain(chosen)


def simulated_sensors(clip: Clip, sites: Sequence[str], faults: Faults, insoles: bool, seed: int) -> ImuFrames:
    if not clip.travels:
        raise NocamError(
            f"{clip.name} has no root motion, without which accelerations can't be simulated. "
            "See docs/motion-data.md for where TotalCapture's comes from."
        )
    places = None if clip.skin is None else places_on_skin(clip.motion.skeleton, clip.skin)
    return simulate_imu(clip.motion, sites, faults, insoles, seed, places=places)


def recorded_sites(clip: Clip) -> list[str]:
    return [] if clip.sensors is None else np.array(SITES)[clip.sensors.measured.any(0)].tolist()


def recorded_sensors(clip: Clip, sites: Sequence[str]) -> ImuFrames:
    assert clip.sensors is not None
    if missing := [site for site in sites if site not in recorded_sites(clip)]:
        raise NocamError(
            f"{clip.name} has no real sensor at {', '.join(missing)}. "
            f"Choose among {', '.join(recorded_sites(clip))}, or give --simulated."
        )
    return lose(clip.sensors, ~np.isin(SITES, sites))
