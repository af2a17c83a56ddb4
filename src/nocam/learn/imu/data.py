"""Training batches for the IMU model: windows of motion, seen through simulated sensors of every kind."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts
from nocam.body.skeleton import FOLLOWS
from nocam.imu.faults import TYPICAL, Faults, lose, losses
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.simulate import sense
from nocam.imu.sites import ON_LEGS, SITE_GROUPS, SITE_JOINTS, SITES
from nocam.learn.corpus import FPS, Corpus, Windows, corpus_credits
from nocam.learn.imu.stairs import on_stairs
from nocam.learn.recipe import Arrays

STRIDE = round(FPS * TICK)
# Short windows teach the cold start and admit short clips; long ones keep the carried state stable.
_WINDOW_TICKS, _WINDOW_ODDS = (24, 48, 144), (0.2, 0.55, 0.25)
_FAULTY = replace(TYPICAL, bias=0.12, skew=0.005)
_FLAKY = Faults(lost_samples=0.2, outages=0.15)
# The sets that people wear most, with their odds. A site without a side stands for both.
_USUAL_SETS = {
    "pelvis head wrist shank": 4, "pelvis shank": 2, "wrist shank": 1, "pelvis thigh shank foot": 1, "pelvis foot": 0.7,
    "head wrist": 0.7, "pelvis head wrist foot": 0.6, "pelvis torso thigh shank foot": 0.5,
    "pelvis torso thigh shank": 0.5,
}  # fmt: skip
_USUAL_SHARE, _STAIRS = 0.4, 0.22


def usual_sites(rng: np.random.Generator, count: int) -> np.ndarray:
    worn = np.array([[site.endswith(tuple(names.split())) for site in SITES] for names in _USUAL_SETS])
    odds = np.array([*_USUAL_SETS.values()])
    return rng.choice(worn, count, p=odds / odds.sum())


def random_sites(rng: np.random.Generator, count: int) -> np.ndarray:
    """Which of the sites are worn, `count` times over. People mostly wear sensors in mirrored pairs."""
    draws = rng.random((count, len(SITES)))
    draws = np.where(rng.random((count, 1)) < 0.65, draws[:, SITE_GROUPS], draws)
    threshold = np.where(rng.random((count, 1)) < 0.07, 1, rng.beta(2, 2.6, (count, 1)))
    return draws <= np.maximum(threshold, draws.min(1, keepdims=True))


def mean_over_ticks(samples: np.ndarray) -> np.ndarray:
    """What `Ticker` makes of (window, time, ...) accelerations at the corpus's rate."""
    return np.mean([samples[:, phase::STRIDE] for phase in range(STRIDE)], 0)


def _sense(
    windows: Windows, part: np.ndarray, segments: np.ndarray, faults: Faults, rng: np.random.Generator
) -> ImuFrames:
    """Simulated sensors on some of the windows. A site that had a real sensor has its samples, and its losses."""
    time, places = np.arange(segments.shape[1]) / FPS, None if windows.places is None else windows.places[part]
    sensed = sense(time, segments[part], windows.positions[part], faults, rng, places)
    if (real := windows.sensors) is None:
        return sensed
    worn = real.measured[part].any(1)[:, None, :, None]
    wxyz = np.where(worn, real.wxyz[part], sensed.wxyz)
    return replace(sensed, wxyz=wxyz, acceleration=np.where(worn, real.acceleration[part], sensed.acceleration))


class ImuData:
    def __init__(self, training: Corpus, validation: Corpus, batch_ticks: int) -> None:
        self.corpus, self.batch_ticks = training, batch_ticks
        self.credits = corpus_credits(training)
        rng = np.random.default_rng(0)
        self.validation = [self._batch(validation, rng, 48, augment=False) for _ in range(8)]

    def sample(self, rng: np.random.Generator) -> Arrays:
        return self._batch(self.corpus, rng, rng.choice(_WINDOW_TICKS, p=_WINDOW_ODDS), augment=True)

    def _batch(self, corpus: Corpus, rng: np.random.Generator, ticks: int, augment: bool) -> Arrays:
        """Arrays with the axes (time, window, ...). Targets have one more tick than the sensors."""
        ticks = ticks if corpus.holds(STRIDE * (ticks + 1) + 1) else _WINDOW_TICKS[0]
        count, frames = max(self.batch_ticks // ticks, 4), STRIDE * (ticks + 1) + 1
        windows = corpus.windows(rng, count, frames, augment)
        worn = np.where(rng.random((count, 1)) < _USUAL_SHARE, usual_sites(rng, count), random_sites(rng, count))
        if augment and windows.sensors is None:
            windows = on_stairs(windows, (rng.random(count) < _STAIRS) & worn[:, ON_LEGS].any(1), rng)
        time, segments = np.arange(frames) / FPS, windows.world[:, :, FOLLOWS[SITE_JOINTS]]
        at_ticks = slice(STRIDE - 1, None, STRIDE)
        contacts = foot_contacts(windows.positions, FPS)[:, at_ticks].astype(np.float32)

        # Half of the windows have perfect sensors, mostly near their usual places; the rest have two degrees of fault.
        clean = Faults(placement=rng.random() ** 2) if windows.places is None else Faults()
        kinds = clean, replace(_FAULTY.scaled(rng.uniform(0.2, 1)), placement=1), _FAULTY.scaled(rng.uniform(1, 2))
        parts = np.split(np.arange(count), [count // 2, count * 3 // 4])
        sensed = [_sense(windows, part, segments, faults, rng) for part, faults in zip(parts, kinds, strict=True)]
        samples = np.concatenate([part.acceleration for part in sensed])[:, : STRIDE * ticks]
        acceleration = mean_over_ticks(samples)

        def some(share: float, *axes: int) -> np.ndarray:
            return rng.random((count, *axes)) < share

        slow = some(0.1)  # sensors that send no faster than the model runs
        acceleration[slow] = samples[slow][:, at_ticks]
        acceleration[some(0.06)] = np.nan
        acceleration += np.where(some(0.02, 1, len(SITES), 1), np.float32(np.nan), np.float32(0))
        insoles = np.where(some(0.12, 1, 1), np.abs(contacts[:, :-1] - some(0.02, ticks, 4)), np.float32(np.nan))
        wxyz = np.concatenate([part.wxyz[:, at_ticks][:, :-1] for part in sensed])
        sensors = ImuFrames(time[at_ticks][:-1], wxyz, acceleration, insoles)

        blackout_start = rng.integers(1, ticks, (count, 1, 1))
        since = np.arange(ticks)[:, None] - blackout_start
        blackout = some(0.06, 1, 1) & (since >= 0) & (since < rng.integers(1, max(ticks // 2, 20), (count, 1, 1)))
        flaky = some(0.12, 1, 1) & losses(sensors, _FLAKY.scaled(rng.uniform(0.2, 1.2)), rng)
        sensors = lose(sensors, ~worn[:, None] | flaky | blackout)

        by_time = {
            "wxyz": sensors.wxyz,
            "acceleration": sensors.acceleration,
            "insoles": sensors.insoles,
            "axes": rot.to_matrix(windows.world[:, at_ticks]).transpose(0, 1, 3, 4, 2),
            "root": windows.positions[:, at_ticks, 0],
            "clearance": windows.clearance[:, at_ticks],
            "climbing": windows.climbing[:, at_ticks].astype(np.float32),
            "contacts": contacts,
        }
        return {
            **{name: np.ascontiguousarray(array.swapaxes(0, 1)) for name, array in by_time.items()},
            "levers": windows.levers,
            "height": windows.height * np.exp(0.02 * rng.standard_normal(count, np.float32)),
        }
