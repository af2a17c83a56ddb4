"""A motion corpus on disk, reconciled across its sources, and augmented windows drawn from it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d

from nocam.body import rotations as rot
from nocam.body.contacts import clearance, climbing, foot_contacts, speeds
from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, MOVING, Skeleton, joints
from nocam.errors import NocamError
from nocam.formats.datasets.clip import Clip
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import places_on_skin
from nocam.imu.sites import SITE_JOINTS
from nocam.learn.columns import Columns
from nocam.learn.corpus_files import CorpusFiles

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

FPS = 60
VALIDATION_SUBJECTS = ("cmu_05", "cmu_08", "cmu_22", "cmu_45", "cmu_47", "cmu_76", "cmu_82", "cmu_113", "prmd_10")
"""Between them: walking, running, dance, stairs, sitting, lying and exercises, from four of the five solvers."""
CREDITS = {
    "cmu": "The data used in this project was obtained from mocap.cs.cmu.edu. "
    "The database was created with funding from NSF EIA-0196217.",
    "accad": "Open Motion Project by ACCAD/The Ohio State University, CC BY 3.0; modified.",
    "prmd": "UI-PRMD: A. Vakanski, H. Jun, D. Paul, R. Baker, Data 3(1):2, 2018; ODC PDDL 1.0.",
}

# Most of the corpus is one retargeted character, smoothed to 12 Hz. People's own skeletons are drawn more often.
_SOLVER_WEIGHTS = {"asf": 3.0, "accad": 1.3, "daz": 0.6}
# Solvers disagree on where a level head is: the median pitch of upright people runs from -3° to 18°.
_HEAD_PITCH = np.radians(10)
# DiffusionPoser's table 7 in kilograms, with the Lai model's shank and foot; each at the joint nearest its centre.
_MASSES = {
    "pelvis": 11.7, "hip": 4.65, "knee": 6.5, "ankle": 3.2, "foot": 0.2, "spine1": 7.69, "spine2": 3.84, "spine3": 3.84,
    "neck": 1.92, "collar": 1.92, "head": 1.92, "shoulder": 1.0, "elbow": 1.6, "wrist": 0.95, "hand": 0.1,
}  # fmt: skip
_MASS = sum(mass * np.isin(np.arange(len(JOINT_NAMES)), joints(name)) for name, mass in _MASSES.items())
_RESTING_ENERGY = 4.0  # joules added to every window, so that still people are drawn too
_FASTEST = 1.2
_LOW = 0.38  # the share of height below which a pelvis sits, crouches or lies
_SCARCE = 1.5  # how much more often such windows are drawn, and those on stairs
_SHORTEST_CLIP = 10
# A change of velocity, from one frame to the next, that no body makes; and how many frames on each side it spoils.
_GLITCH_ANGLE, _GLITCH_METRES, _GLITCH_REACH = np.radians(20), 0.06, 4

OTHER_SIDE = np.array(
    [JOINT_NAMES.index(n.replace("left", "?").replace("right", "left").replace("?", "right")) for n in JOINT_NAMES]
)
_OTHER_SITE = (OTHER_SIDE[SITE_JOINTS, None] == SITE_JOINTS).argmax(1)
MIRROR_VECTOR, MIRROR_QUAT = np.array([-1, 1, 1], np.float32), np.array([1, 1, -1, -1], np.float32)
_PELVIS, _CHEST, _HEAD = FOLLOWS[joints("pelvis", "spine3", "head")]
_ARMS = FOLLOWS[joints("collar", "shoulder", "elbow")]
# Standard deviations of a lasting turn about each joint's own axes, in degrees.
_TRUNK = FOLLOWS[joints("pelvis", "spine1", "spine2", "spine3", "collar", "neck", "head")]
_HABITS = {"spine2": (3, 2, 1), "head": (6, 2, 2), "shoulder": (6, 6, 5), "elbow": (8, 4, 0)}


@dataclass(frozen=True)
class Windows:
    """Stretches of motion at `FPS`, each on its own body."""

    world: Float[np.ndarray, "window time moving 4"]
    """World rotations of the moving joints."""
    positions: Float[np.ndarray, "window time 24 3"]
    clearance: Float[np.ndarray, "window time"]
    climbing: Bool[np.ndarray, "window time"]
    levers: Float[np.ndarray, "window lever 24"]
    height: Float[np.ndarray, " window"]
    sensors: ImuFrames | None = None
    """What real sensors recorded, with the axes (window, time, site); NaN where there is none. Use it where it is."""
    places: Float[np.ndarray, "window site 3"] | None = None
    """With a body model: where the sensors sit on its skin, for `sense`."""


def moving_levers(skeleton: Skeleton) -> Float[np.ndarray, "3*moving 24"]:
    """Positions (3, 24) are the moving joints' axes (3, axis × joint) times this."""
    follows = np.eye(len(MOVING), dtype=np.float32)[FOLLOWS]
    return (skeleton.levers.transpose(0, 2, 1) @ follows).reshape(len(FOLLOWS), -1).T


class Corpus:
    """`add` the clips, `finish`, then draw windows. Poses and sensors stay on disk."""

    def __init__(self, energy_power: float = 0.5) -> None:
        self.energy_power = energy_power
        self.skeletons: list[Skeleton] = []
        self.subjects: list[str] = []
        self._solvers: list[str] = []
        self._lengths: list[int] = []
        self._places: list[np.ndarray] = []
        self._sensor_shifts: dict[int, int] = {}
        """For each clip with real sensors: from a frame's place among the poses to its place among the sensors."""
        self._poses, self._sensors = Columns(), Columns()

    def add(self, clip: Clip) -> None:
        if len(clip.motion) > 1 and not np.isclose(clip.motion.fps, FPS):
            clip = replace(clip, motion=_at_corpus_rate(clip.motion), glitches=None)
        if len(clip.motion) > 1:
            self._store(clip)

    def _store(self, clip: Clip) -> None:
        motion, glitches = clip.motion, clip.glitches
        if clip.sensors is not None:
            self._sensor_shifts[len(self.subjects)] = self._sensors.rows - self._poses.rows
            self._sensors.append(wxyz=clip.sensors.wxyz, acceleration=clip.sensors.acceleration)
        if clip.skin is not None:
            self._places.append(places_on_skin(motion.skeleton, clip.skin))
        self.skeletons.append(motion.skeleton)
        self.subjects.append(clip.subject)
        self._solvers.append(clip.solver)
        self._lengths.append(len(motion))
        unusable = find_glitches(motion) if glitches is None else glitches
        self._poses.append(
            world=rot.continuous(motion.world_rotations[:, MOVING]).astype(np.float32),
            root=motion.positions[:, 0].astype(np.float32),
            clearance=clearance(motion),
            climbing=climbing(motion),
            low=motion.positions[:, 0, 1] - motion.skeleton.lowest(motion.positions) < _LOW * motion.skeleton.height,
            energy=speeds(motion.positions, FPS) ** 2 @ _MASS / 2,
            planted=foot_contacts(motion.positions, FPS).min(-1),
            glitches=unusable if motion.present is None else unusable | ~motion.present,
        )

    def finish(self) -> Self:
        if not self._lengths:
            raise NocamError(f"The data hold no clip of {_SHORTEST_CLIP} frames or more. Give longer motions.")
        self.world, self.root, self.clearance, self.climbing, self.low, self.energy, self.planted, self.glitches = (
            self._poses.finish().values()
        )
        self._recorded = self._sensors.finish()
        self.lengths, solvers = np.array(self._lengths), np.array(self._solvers)
        self.clip = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        self.weights = np.array([_SOLVER_WEIGHTS.get(solver, 1.0) for solver in self._solvers])
        for solver in set(self._solvers) - {""}:
            self._level_heads(np.flatnonzero((solvers == solver)[self.clip]))
        _, self._person = np.unique(np.char.add(self.subjects, solvers), return_inverse=True)
        owners = self._person[self.clip[::10]]
        pitches = (self._pitches(10 * np.flatnonzero(owners == person)) for person in range(self._person.max() + 1))
        self._postures = np.array(list(pitches))
        self.odds = cache(self._odds)
        return self

    def _pitches(self, frames: np.ndarray) -> Float[np.ndarray, " trunk"]:
        """How far each joint of the trunk tips forward while the person is upright; NaN if they never are."""
        upright = (rot.rotate(self.world[frames[:, None], [_PELVIS, _CHEST]], rot.Y)[..., 1] > 0.9).all(-1)
        if not upright.any():
            return np.full(len(_TRUNK), np.nan, np.float32)
        return np.median(
            np.arcsin(-rot.rotate(self.world[frames[upright, None], _TRUNK], rot.Z)[..., 1].clip(-1, 1)), 0
        )

    def _level_heads(self, frames: np.ndarray) -> None:
        nod = np.nan_to_num(_HEAD_PITCH - self._pitches(frames[::10])[_TRUNK == _HEAD][0])
        self.world[frames, _HEAD] = rot.multiply(self.world[frames, _HEAD], rot.about(rot.X, np.float32(nod)))

    def _swap_postures(self, world: np.ndarray, clips: list[int], rng: np.random.Generator) -> None:
        """Give each window another person's pitch of pelvis, spine and head.

        These differ by about 8° with where the markers sat. A network that learns them by heart guesses wildly for
        someone new.
        """
        others = self._postures[rng.integers(len(self._postures), size=len(clips))]
        change = rot.about(rot.X, np.nan_to_num(others - self._postures[self._person[clips]]))
        world[:, :, _TRUNK] = rot.multiply(world[:, :, _TRUNK], change[:, None])

    def _odds(self, frames: int) -> Float[np.ndarray, " start"]:
        """The running sum of the odds of each frame to start a window, which grow with its kinetic energy."""
        span = int(frames * _FASTEST) + 2
        starts, ends = slice(max(len(self.clip) - span, 0)), slice(span, None)

        def total(values: np.ndarray) -> np.ndarray:
            running = np.cumsum(values, dtype=float)
            return running[ends] - running[starts]

        clip = self.clip[starts]
        usable = (clip == self.clip[ends]) & (total(self.glitches) == 0)
        # A short clip has few starts; it still counts by its length, up to a point.
        share = self.weights * np.minimum(self.lengths / np.maximum(self.lengths - span, 1), 5)
        scarce = 1 + _SCARCE * total(self.climbing | self.low) / span
        return np.cumsum(
            usable * share[clip] * scarce * (total(self.energy) / span + _RESTING_ENERGY) ** self.energy_power
        )

    def holds(self, frames: int) -> bool:
        return bool(self.odds(frames)[-1:].any())

    def _starts(self, rng: np.random.Generator, count: int, frames: int) -> np.ndarray:
        if not self.holds(frames):
            raise NocamError(f"No clip lasts {frames * _FASTEST / FPS:.1f} s without a glitch. Give longer motions.")
        odds = self.odds(frames)
        return np.searchsorted(odds, rng.random(count) * odds[-1], side="right")

    def windows(self, rng: np.random.Generator, count: int, frames: int, augment: bool = True) -> Windows:
        """Windows with real sensors are never augmented: the sensors would no longer fit the motion."""
        starts = self._starts(rng, count, frames)
        clips = self.clip[starts].tolist()
        real = np.array([clip in self._sensor_shifts for clip in clips])

        def some(share: float) -> np.ndarray:
            return (rng.random(count) < share) & augment & ~real

        pace = np.where(some(0.6), _FASTEST ** rng.uniform(-1, 1, count), 1.0)
        pace[some(0.06) & self.planted[starts]] = 0  # nobody in the corpus stands quite still
        place = starts[:, None] + pace[:, None] * np.arange(frames)
        index = place.astype(int)
        share = (place - index).astype(np.float32)[..., None]
        world = self.world[index]
        world = rot.normalise(world + (self.world[index + 1] - world) * share[..., None])
        root = self.root[index] - self.root[starts, None] + (self.root[index + 1] - self.root[index]) * share
        offsets = np.stack([self.skeletons[clip].offsets for clip in clips])
        places = np.stack([self._places[clip] for clip in clips]) if self._places else None
        size = np.ones(count, np.float32)
        if augment:
            self._swap_arms(world, some(0.15), rng)
            unchanged = world[real]
            self._swap_postures(world, clips, rng)
            _vary_posture(world, rng)
            world[real] = unchanged
            mirrored = some(0.5)
            world[mirrored] = world[mirrored][:, :, FOLLOWS[OTHER_SIDE[MOVING]]] * MIRROR_QUAT
            root[mirrored] *= MIRROR_VECTOR
            offsets[mirrored] = offsets[mirrored][:, OTHER_SIDE] * MIRROR_VECTOR
            # Legs keep their proportions, or planted feet would slide.
            build = np.exp(rng.normal(0, 0.06, (count, len(JOINT_NAMES), 1)))
            build[:, joints("hip", "knee", "ankle", "foot")] = 1
            size = np.exp(rng.normal(0, 0.07, count)).astype(np.float32)
            build[real] = size[real] = 1
            offsets *= np.sqrt(build * build[:, OTHER_SIDE]) * size[:, None, None]
            if places is not None:
                places[mirrored] = places[mirrored][:, _OTHER_SITE] * MIRROR_VECTOR
                places *= size[:, None, None]

        skeletons = [Skeleton.from_offsets(bones) for bones in offsets]
        levers = np.stack([moving_levers(skeleton) for skeleton in skeletons])
        axes = rot.to_matrix(world).transpose(0, 1, 3, 4, 2).reshape(count, frames * 3, -1)
        relative = (axes @ levers).reshape(count, frames, 3, -1).swapaxes(-1, -2)
        positions = relative + (root * size[:, None, None])[:, :, None]
        height = np.array([skeleton.height for skeleton in skeletons], np.float32)
        sensors = self._recorded_at(index, clips)
        return Windows(
            world,
            positions,
            self.clearance[index] * size[:, None],
            self.climbing[index],
            levers,
            height,
            sensors,
            places,
        )

    def _recorded_at(self, index: np.ndarray, clips: list[int]) -> ImuFrames | None:
        if not (real := np.array([clip in self._sensor_shifts for clip in clips])).any():
            return None
        rows = index[real] + [[self._sensor_shifts[clip]] for clip in clips if clip in self._sensor_shifts]
        arrays = {"insoles": np.full((*index.shape, 4), np.nan, np.float32)}
        for name, column in self._recorded.items():
            arrays[name] = np.full((*index.shape, *column.shape[1:]), np.nan, np.float32)
            arrays[name][real] = column[rows]
        return ImuFrames(np.arange(index.shape[1]) / FPS, **arrays)

    def _swap_arms(self, world: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Give the chosen windows the arms of other ones."""
        frames = world.shape[1]
        donor = self.world[self._starts(rng, chosen.sum(), frames)[:, None] + np.arange(frames)]
        on_chest = rot.between(donor[:, :, [_CHEST]], donor[:, :, _ARMS])
        world[np.ix_(chosen, np.arange(frames), _ARMS)] = rot.multiply(world[chosen][:, :, [_CHEST]], on_chest)


C = TypeVar("C", bound=Corpus)


def _vary_posture(world: np.ndarray, rng: np.random.Generator) -> None:
    """Give each window a habit of its own, so that the network can't get by on recognising the people."""
    strength = rng.random((len(world), 1, 1, 1), np.float32) * 1.5
    for name, degrees in _HABITS.items():
        for joint in joints(name):
            turn = rng.standard_normal((len(world), 1, 1, 3), np.float32) * np.radians(degrees, dtype=np.float32)
            own = world[:, :, FOLLOWS[joint], None]
            carried = np.flatnonzero(Skeleton.from_height().chains[MOVING, joint])
            in_world = rot.multiply(rot.multiply(own, rot.from_rotvec(turn * strength)), rot.inverse(own))
            world[:, :, carried] = rot.multiply(in_world, world.take(carried, 2))


def _at_corpus_rate(motion: Motion) -> Motion:
    """Slower motions go through a spline: straight lines would put all acceleration at their own frames."""
    even = resample(motion, FPS)
    if motion.fps > FPS:
        return even
    parts = rot.continuous(motion.rotations), motion.positions[:, 0]
    rotations, root = (CubicSpline(motion.time, part)(even.time).astype(np.float32) for part in parts)
    return Motion.from_rotations(motion.skeleton, even.time, rot.normalise(rotations), root, present=even.present)


def find_glitches(motion: Motion) -> Bool[np.ndarray, " time"]:
    """The frames around a jump, in a motion at `FPS`."""
    rotations, jumps = motion.rotations[:, MOVING], np.zeros(len(motion), bool)
    turns = np.diff(rot.to_rotvec(rot.between(rotations[:-1], rotations[1:])), axis=0)
    jumps[1:-1] = (np.linalg.norm(turns, axis=-1) > _GLITCH_ANGLE).any(-1)
    jumps[1:-1] |= np.linalg.norm(np.diff(motion.positions[:, 0], 2, axis=0), axis=-1) > _GLITCH_METRES
    return maximum_filter1d(jumps, 2 * _GLITCH_REACH + 1)


def split_corpus(
    paths: Sequence[Path], validation_subjects: Sequence[str], energy_power: float
) -> tuple[Corpus, Corpus]:
    return split_into(Corpus(energy_power), Corpus(energy_power), CorpusFiles.of(paths), validation_subjects)


def split_into(training: C, validation: C, files: CorpusFiles, validation_subjects: Sequence[str]) -> tuple[C, C]:
    """Fill two empty corpora."""
    subjects, clips = files.read()
    for clip in clips:
        if len(clip.motion) < _SHORTEST_CLIP:
            continue
        cut = training_frames(clip, subjects, validation_subjects)
        if cut in (0, len(clip.motion)):
            (training if cut else validation).add(clip)
        else:
            training.add(clip.cut(slice(cut)))
            validation.add(clip.cut(slice(cut, None)))
    return training.finish(), validation.finish()


def training_frames(clip: Clip, subjects: Collection[str], validation_subjects: Sequence[str]) -> int:
    """How many of its first frames train. Unless the named ones split `subjects`, every clip's last fifth validates."""
    if 0 < sum(subject in validation_subjects for subject in subjects) < len(subjects):
        return 0 if clip.subject in validation_subjects else len(clip.motion)
    return len(clip.motion) * 4 // 5


def corpus_credits(corpus: Corpus) -> list[str]:
    return credits_for(corpus.subjects)


def credits_for(subjects: Collection[str]) -> list[str]:
    return [credit for source, credit in CREDITS.items() if any(s.startswith(f"{source}_") for s in subjects)]
