"""Training windows on OpenSim's Lai skeleton, from measured .mot files and from other motion fitted to a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts
from nocam.body.osim.model import SEGMENTS
from nocam.body.osim.points import POINTS, on_our_joints, placed, point_skeleton
from nocam.body.osim.transfer import fit_angles
from nocam.errors import NocamError
from nocam.formats.datasets.clip import Clip
from nocam.imu.faults import Faults
from nocam.imu.simulate import sense
from nocam.imu.sites import SITES
from nocam.imu.window import LAI
from nocam.learn.columns import Columns
from nocam.learn.corpus import FPS, Corpus
from nocam.learn.diffusionposer.data import Examples, corpus_frames, window_features

if TYPE_CHECKING:
    from nocam.body.osim.model import OsimModel


class LaiCorpus(Corpus):
    """Keeps each frame's segments, sensors and contacts on the Lai skeleton too, so that a window is fitted once."""

    def __init__(self, energy_power: float, osim: OsimModel | None) -> None:
        """`osim` is the model for the clips that bring none. It is scaled to each one's legs."""
        super().__init__(energy_power)
        self._osim, self._levers = osim, list[np.ndarray]()
        self._columns = Columns()

    def _store(self, clip: Clip) -> None:
        if (model := clip.osim or self._osim) is None:
            raise NocamError(
                f"{clip.name} is not on an OpenSim model. Give a Lai or Rajagopal model to fit it to with --osim."
            )
        super()._store(clip)
        motion = clip.motion
        angles = motion.coordinates if clip.osim and motion.coordinates else fit_angles(motion, model).angles
        wxyz, points = placed(model, angles, motion)
        joints, sites = on_our_joints(wxyz, points, motion.skeleton), np.tile(rot.IDENTITY, (len(wxyz), len(SITES), 1))
        sites[:, LAI.sites] = wxyz[:, LAI.site_segments]
        acceleration = np.zeros((len(wxyz), len(SITES), 3), np.float32)
        if len(wxyz) > 2:
            acceleration = sense(motion.time, sites, joints, Faults(), np.random.default_rng(0)).acceleration
        # On our skeleton, which is where the tracker turns it back into a gap under the body.
        height = -motion.skeleton.lowest(motion.skeleton.positions(LAI.on_body(wxyz)))
        contacts = foot_contacts(points, FPS, LAI.foot_points)
        self._columns.append(wxyz=wxyz, acceleration=acceleration, root=points[:, 0], height=height, contacts=contacts)
        levers = point_skeleton(model, motion.skeleton).levers[:, : len(SEGMENTS)]
        self._levers.append(levers.transpose(2, 1, 0).reshape(-1, len(POINTS)).astype(np.float32))

    def finish(self) -> Self:
        super().finish()
        self._lai = self._columns.finish()
        return self

    def examples(self, rng: np.random.Generator, count: int, ticks: int) -> Examples:
        starts = self._starts(rng, count, corpus_frames(ticks))
        index, clips = starts[:, None] + np.arange(corpus_frames(ticks)), self.clip[starts].tolist()
        wxyz, acceleration, root, height, contacts = (column[index] for column in self._lai.values())
        frames = window_features(
            LAI, wxyz, acceleration, root, height + self.clearance[index], contacts, self._recorded_at(index, clips)
        )
        levers = np.stack([self._levers[clip] for clip in clips])
        return Examples(frames, levers, np.array([self.skeletons[clip].height for clip in clips], np.float32))
