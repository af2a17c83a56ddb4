"""Python entry points. Each function runs in a fresh process, and returns the seconds of each call that counts."""

import os
import pickle
import resource
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import nocam
from benchmarks.speed.measure import PROCESSOR_TIME

_HEIGHT = 1.75
_ENOUGH_SECONDS, _MOST_REPEATS = 0.3, 30


def _processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def each(calls: Iterable[Callable[[], object]]) -> list[float]:
    clock, times = _processor_time if os.environ[PROCESSOR_TIME] else time.perf_counter, []
    for call in calls:
        began = clock()
        call()
        times.append(clock() - began)
    return times


def repeated(call: Callable[[], object]) -> list[float]:
    """The median of a few calls, so without imports and loading, unless the first call is long."""
    times = each([call])
    while times[0] < 2 and len(times) < _MOST_REPEATS and (len(times) < 3 or sum(times[1:]) < _ENOUGH_SECONDS):
        times += each([call])
    return [float(np.median(times))]


def function(name: str, *arguments: object) -> list[float]:
    """A function of `nocam`, or one named in full."""
    module, _, name = name.rpartition(".")
    return repeated(partial(getattr(import_module(module or "nocam"), name), *arguments))


def save(path: str, ending: str) -> list[float]:
    return repeated(partial(nocam.load_motion(path).save, f"out{ending}"))


def replay(path: str) -> list[float]:
    return repeated(lambda: sum(1 for _ in nocam.Live(path, height=_HEIGHT, speed=np.inf, say=None)))


def _loaded(path: str) -> list:
    return pickle.loads(Path(path).read_bytes())  # `inputs` has just written it


def _stepped(step: Callable[..., object], steps: list) -> list[float]:
    """The first second, in which the wearer stands to be calibrated, does not count."""
    times = each(partial(step, *arguments) for arguments in steps)
    return [taken for taken, (now, _) in zip(times, steps, strict=True) if now >= 1]


def imu_steps(samples: str, calibrated: bool) -> list[float]:
    return _stepped(nocam.ImuTracker(_HEIGHT, calibrated).step, _loaded(samples))


def radar_steps(clouds: str) -> list[float]:
    return _stepped(nocam.RadarTracker().step, _loaded(clouds))


def fused_steps(samples: str, clouds: str, calibrated: bool) -> list[float]:
    tracker, waiting = nocam.FusedTracker(_HEIGHT, calibrated), _loaded(clouds)[::-1]

    def step(now: float, sensed: dict) -> None:
        while waiting and waiting[-1][0] <= now:
            tracker.see(*waiting.pop())
        tracker.step(now, sensed)

    return _stepped(step, _loaded(samples))


def imu_network(samples: str) -> list[float]:
    """Its share of each of these steps."""
    from nocam.runtime.model import Model

    run, times = Model.run, []

    def timed(model: Model, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        outputs = {}
        times.extend(each([lambda: outputs.update(run(model, **inputs))]))
        return outputs

    Model.run = timed
    imu_steps(samples, True)
    return times[20:]


def viewer_frames(path: str) -> list[float]:
    from nocam.viewer.player import Player
    from nocam.viewer.server import local_server
    from nocam.viewer.stage import Stage

    with local_server() as server:
        return each([partial(Player(server, [Stage(nocam.load_motion(path))]).advance, 1 / 30)] * 200)


def adc_frame(loops: int) -> np.ndarray:
    """30 targets in noise, on 8 antennas with 128 samples a chirp."""
    rng, (loop, antenna, sample) = np.random.default_rng(0), np.ogrid[:loops, :8, :128]
    frame = rng.normal(0, 5, (loops, 8, 128, 2)) @ [1, 1j]
    for doppler, angle, distance in rng.uniform([-0.2, -0.4, 0.1], [0.2, 0.4, 0.8], (30, 3)):
        frame += 10 * np.exp(2j * np.pi * (doppler * loop + angle * antenna + distance * sample))
    return frame


def adc_detections(loops: int) -> list[float]:
    from nocam.radar.fmcw import detect

    return repeated(partial(detect, adc_frame(loops)))
