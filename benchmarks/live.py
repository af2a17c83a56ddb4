"""Live capture: latency, processor time, packet loss, the model's delay, an hour's replay and a flood.

    python benchmarks/live.py [latency] [wall] [loss] [hour] [flood]

The devices are the tests' emulators, on loopback. It needs Linux and the `test` extra. `loss` uses the clips of
$NOCAM_DATA/mocap/test.npz if they are there, and else the demo's walk.
"""

from __future__ import annotations

import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest.mock import patch

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
sys.path.append(str(Path(__file__).parents[1] / "tests" / "live"))

import emulators as devices
import numpy as np
import psutil
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from nocam import SITES, ImuSample, Live, Motion
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import chain, resample, standing
from nocam.body.skeleton import joints
from nocam.body.synthetic import stroll
from nocam.formats import journal
from nocam.formats.datasets.corpus import read_clips
from nocam.imu.faults import Faults
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SIX_SITES
from nocam.live.address import Address
from nocam.live.engine import ImuEngine
from nocam.live.hub import Hub
from nocam.live.slimevr import SlimeVr
from nocam.live.source import UdpSource

_SO_TIMESTAMP = 29
_LATENCY_COLUMNS = "| Median ms | 99th percentile ms | Of a core | Poses/s |\n|---|--:|--:|--:|--:|"
_NOISY = Faults(noise=0.15)  # so that no tracker falls silent


def sensed(motion: Motion, sites: tuple[str, ...]) -> dict:
    return devices.streams_of(as_reported(simulate_imu(motion, sites, _NOISY, rate=100)))


def with_stance(motion: Motion, seconds: float) -> Motion:
    led = chain([standing(motion.skeleton, seconds, motion.fps), motion])
    return replace(led, time=led.time - led.time[0])


@contextmanager
def running(*arguments: str | Path) -> Iterator[tuple[psutil.Popen, list[int]]]:
    """`nocam live` and the ports that it listens on. Nobody reads its standard output."""
    line = [sys.executable, "-m", "nocam", "live", "--height=1.75", "--countdown=1", *map(str, arguments)]
    with psutil.Popen(
        line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        ports = []
        for message in child.stderr:
            ports += map(int, re.findall(r"^Listening to .*:(\d+)\.$", message))
            if message.startswith(("Waiting", "Replaying")):
                break
        try:
            yield child, ports
        finally:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
            child.wait()


class Avatar:
    """Receives VMC, and keeps when the kernel had each frame's second bundle."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self._socket.bind((devices.HOST, 0))
        self.url = f"vmc://{devices.HOST}:{self._socket.getsockname()[1]}"
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        while True:
            data, ((*_, stamp),), *_ = self._socket.recvmsg(2048, 64)
            if b"Hips" not in data:
                seconds, microseconds = struct.unpack("qq", stamp)
                self.times.append(seconds + microseconds / 1e6)


def timed_session(scratch: Path, scheme: str, *options: str) -> str:
    """From just before a packet is sent until the avatar has the first pose that used it, for every packet."""
    streams, avatar, sent = sensed(with_stance(stroll(fps=100), 1), SITES), Avatar(), []
    record = Path(tempfile.mkdtemp(dir=scratch), "raw.nocam")
    with (
        running(f"{scheme}://:0", "--sites=all", "--send", avatar.url, "--record", record, *options) as (child, ports),
        closing(devices.SlimeTrackers(ports[0])) as trackers,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as mvn,
    ):
        if scheme == "slimevr":
            timeline = devices.slime_timeline(streams, phases=np.arange(13) / 1300)
            for site in streams:
                trackers.connect(site)
        else:
            timeline = devices.xsens_timeline(streams)
        began = []

        def deliver(site: str, data: bytes) -> None:
            if avatar.times and not began:
                began.extend([time.time(), sum(child.cpu_times()[:2])])
            sent.append(time.time())
            trackers.send(site, data) if scheme == "slimevr" else mvn.sendto(data, (devices.HOST, ports[0]))

        devices.play(timeline, deliver)
        ended, spent = time.time(), sum(child.cpu_times()[:2]) - began[1]
        time.sleep(0.2)

    # A sample's noisy quaternion tells which packet it came in.
    at, roll = (20, 1) if scheme == "slimevr" else (28, 0)
    packets = KDTree(np.roll([struct.unpack_from(">4f", data, at) for _, _, data in timeline], roll, 1))
    latencies, waiting, received, seen = [], [], iter(avatar.times), set()
    for event in journal.read_events(record):
        if isinstance(event, journal.Sample) and (scheme == "slimevr" or event.sensor == "xsens-1"):
            if (packet := packets.query(event.data.wxyz)[1]) not in seen:
                waiting.append(sent[packet])
            seen.add(packet)
        elif isinstance(event, journal.Frame):
            arrived = next(received) if event.posed else None
            latencies += [arrived - start for start in waiting if arrived and start > began[0]]
            waiting = []
    median, tail = np.quantile(latencies, [0.5, 0.99]) * 1e3
    rate = sum(stamp < ended for stamp in avatar.times) / (ended - began[0])
    return f"{median:.1f} | {tail:.1f} | {spent / (ended - began[0]):.0%} | {rate:.0f}"


class OwnCore:
    """A session as if it had a core to itself: its clock is its processor time, plus the waits that it skips.

    It also stands in for the socket, and is the last sink.
    """

    def __init__(self, timeline: list, first: list) -> None:
        self._packets, self._slept = [(due + 0.01, *rest) for due, *rest in reversed(timeline)] + first[::-1], 0.0
        self._began: float | None = None
        self._waiting: list[float] = []
        self.latencies: list[float] = []
        self.frames: list[tuple[float, float]] = []

    def now(self) -> float:
        if threading.current_thread() is threading.main_thread():
            return 0.0
        self._began = self._began or time.thread_time()
        return time.thread_time() - self._began + self._slept

    def sleep(self, seconds: float) -> None:
        self._slept += max(seconds, 0)

    def wait(self, seconds: float, _: object) -> None:
        self.sleep(min(seconds, self._packets[-1][0] - self.now()) if self._packets else seconds)

    def next(self) -> tuple[bytes, tuple[str, int], float]:
        if not self._packets or self._packets[-1][0] > (now := self.now()):
            raise BlockingIOError
        due, sender, data = self._packets.pop()
        self._waiting += [due] * bool(self.frames)
        return data, (sender, 0), now - due

    def send(self, *_: object) -> None:
        self.frames.append((now := self.now(), self._slept))
        self.latencies += [now - due for due in self._waiting]
        self._waiting = []

    def close(self) -> None:
        pass


def own_core_session(scratch: Path, scheme: str, max_fps: float) -> str:
    streams, first = sensed(with_stance(stroll(fps=100), 1), SITES), []
    if scheme == "slimevr":
        timeline = devices.slime_timeline(streams, phases=np.arange(13) / 1300)
        for site in streams:
            greetings = (
                devices.slime_handshake(devices.SlimeTrackers.mac(site)),
                devices.slime_info(devices.SLIME_PLACES[site]),
            )
            first += [(0, site, data) for data in greetings]
    else:
        timeline = devices.xsens_timeline(streams)
    core = OwnCore(timeline, first)
    with (
        patch.multiple(Hub, now=core.now, wait=core.wait),
        patch.multiple(UdpSource, _next=core.next, send=lambda *_: None),
        patch("nocam.live.devices.time", core),
        Live(
            f"{scheme}://:0", send=Avatar().url, record=scratch / "own.nocam", sites="all", height=1.75, countdown=1,
            max_fps=max_fps, seconds=timeline[-1][0], say=None,
        ) as live,
    ):  # fmt: skip
        live.sinks.append(core)
        live.wait()
    (median, tail), (seconds, slept) = np.quantile(core.latencies, [0.5, 0.99]), np.ptp(core.frames, axis=0)
    return f"{median * 1e3:.1f} | {tail * 1e3:.1f} | {1 - slept / seconds:.0%} | {len(core.frames) / seconds:.0f}"


def latency(scratch: Path) -> None:
    print(f"| By processor time {_LATENCY_COLUMNS}")
    for name, arguments in {
        "Xsens: all in one packet": ("xsens", 250),
        "SlimeVR: 13 packets, spread evenly": ("slimevr", 250),
        "The same, with `--max-fps 500`": ("slimevr", 500),
        "The same, with `--max-fps 100`": ("slimevr", 100),
    }.items():
        print(f"| {name} | {own_core_session(scratch, *arguments)} |", flush=True)


def wall(scratch: Path) -> None:
    """This one needs an idle machine."""
    print(f"| By the wall clock, at a load of {os.getloadavg()[0]:.1f} {_LATENCY_COLUMNS}")
    for name, arguments in {
        "Xsens: all in one packet": ("xsens",),
        "The same, with a reader of JSON lines that is stuck": ("xsens", "--send=-"),
        "SlimeVR: 13 packets, spread evenly": ("slimevr",),
    }.items():
        print(f"| {name} | {timed_session(scratch, *arguments)} |", flush=True)


class _Simulated(Hub):
    time = 0.0

    def now(self) -> float:
        return self.time


def through_slimevr(truth: Motion, sites: tuple[str, ...], lost: float, seed: int) -> Motion:
    """Poses at the truth's times, on a simulated clock. Packets are also late, by 1 ms on average."""
    hub, engine, rng = (
        _Simulated(print),
        ImuEngine(journal.Settings("imu", truth.skeleton.height)),
        np.random.default_rng(seed),
    )
    streams = sensed(truth, sites)
    timeline = devices.spoiled(devices.slime_timeline(streams), rng, lost, jitter=0.001)[::-1]
    senders = {site: (devices.HOST, index) for index, site in enumerate(sites)}
    with closing(SlimeVr(hub, Address("slimevr://:0"))) as source:
        source.send = lambda *_: None
        for site, sender in senders.items():
            source.receive(devices.slime_handshake(mac := devices.SlimeTrackers.mac(site)), sender, 0)
            engine.apply(
                [journal.Placement(mac.hex().upper(), site), journal.Calibration(0)][: 1 + (site == sites[-1])]
            )
        poses = []
        for now in truth.time.tolist():
            while timeline and timeline[-1][0] <= now:
                hub.time, site, data = timeline.pop()
                source.receive(data, senders[site], hub.time)
            source.chores(now)
            poses += engine.apply([*hub.take()[0], journal.Frame(now)])
    arrays = (np.array([getattr(pose, name) for pose in poses]) for name in ("time", "rotations", "positions"))
    return Motion(poses[0].skeleton, *arrays)


def lag_errors(ours: Motion, truth: Motion, lags: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """For each lag, how unlike these joints' velocities about the pelvis are to the truth's that much earlier."""

    def path(motion: Motion) -> CubicSpline:
        world = motion.world_rotations
        return CubicSpline(motion.time, truth.skeleton.positions(rot.between(world[:, :1], world))[:, joints(*names)])

    times, mine, theirs = ours.time[10:-10], path(ours), path(truth)
    return np.array([((mine(times, 1) - theirs(times - lag, 1)) ** 2).sum() for lag in lags])


def loss(_: Path) -> None:
    data = Path(os.environ.get("NOCAM_DATA", ""), "mocap", "test.npz")
    found = (clip.motion for clip in read_clips([data])) if data.exists() else iter([stroll()])
    long = (motion for motion in found if len(motion) > 4 * motion.fps)
    clips = [resample(motion, 60).cut(slice(0, 480)) for motion in islice(long, 0, 24, 3)]
    lags = np.arange(-0.05, 0.15, 0.002)
    print(f"| {len(clips)} clips | Lost | GA ° | Jitter | Roughness | Delay ms: wrists, ankles | Elbows, knees |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for sites in SIX_SITES, SITES:
        for lost in 0, 0.2:
            figures, errors = [], 0
            for seed, clip in enumerate(clips):
                truth = with_stance(clip, 1.2)
                ours, truth = (
                    one.cut(slice(-len(clip), None)) for one in (through_slimevr(truth, sites, lost, seed), truth)
                )
                rough = [np.linalg.norm(np.diff(one.positions, 2, 0), axis=-1).mean() for one in (ours, truth)]
                figures.append(
                    [metrics.global_angles(ours, truth).mean(), metrics.jitter(ours, truth), np.divide(*rough)]
                )
                errors += np.array(
                    [lag_errors(ours, truth, lags, names) for names in (("wrist", "ankle"), ("elbow", "knee"))]
                )
            cells = [f"{value:.2f}" for value in np.mean(figures, 0)] + [
                f"{lag * 1e3:.0f}" for lag in lags[errors.argmin(1)]
            ]
            print(f"| {len(sites)} sensors | {lost:.0%} | {' | '.join(cells)} |", flush=True)


def hour(scratch: Path) -> None:
    """The demo's 12 s, 300 times over. The recording asks for 20 poses a second: the network runs in each."""
    streams, encoder = sensed(stroll(fps=100), SITES), journal.Encoder()
    start = [*(journal.Placement(site, site) for site in SITES), journal.Calibration(0)]
    events: list[journal.Event] = []
    for row in range(1200):
        events += [
            journal.Sample(site, ImuSample(row / 100, wxyz[row].tolist(), felt[row].tolist()))
            for site, (_, wxyz, felt) in streams.items()
        ]
        events += [journal.Frame(row / 100)] * (row % 5 == 0)
    with (path := scratch / "hour.nocam").open("wb") as file:
        file.write(journal.header(journal.Settings("imu")) + b"".join(map(encoder.encode, start)))
        lap = np.frombuffer(b"".join(map(encoder.encode, events)), "u4,<f8,V28").copy()
        for _ in range(300):
            file.write(lap.tobytes())
            lap["f1"] += 12
    avatar, copy, memory = Avatar(), scratch / "copy.nocam", []
    with running(path, "--speed=inf", "--send", avatar.url, "--record", copy) as (child, _):
        while child.status() != psutil.STATUS_ZOMBIE:
            memory.append((copy.stat().st_size / path.stat().st_size, child.memory_info().rss / 1e6))
            time.sleep(0.5)
        spent = sum(child.cpu_times()[:2])
    sizes = ", ".join(f"{min(memory, key=lambda one: abs(one[0] - share))[1]:.0f}" for share in (0.1, 0.5, 0.95))
    print(f"An hour of 13 sensors at 100 Hz: {spent:.0f} s of processor time, {len(avatar.times)} poses received.")
    print(f"Memory after 6, 30 and 57 minutes: {sizes} MB.")


def flood(_: Path) -> None:
    ((kind, payload),) = devices.slime_sample([1, 0, 0, 0], [0, 0, 0], "bundle")
    avatar, count = Avatar(), 0
    with (
        running("slimevr://:0", "sensorlogger://:0", "--sites=pelvis", "--send", avatar.url) as (child, ports),
        closing(devices.SlimeTrackers(ports[0])) as trackers,
    ):
        trackers.connect("pelvis")
        trackers.send("pelvis", datagram := devices.slime(kind, 0, payload))
        while not avatar.times:
            time.sleep(0.1)
        before, began, spent = child.memory_info().rss, time.time(), sum(child.cpu_times()[:2])
        while time.time() < began + 3:
            trackers.send("pelvis", datagram)
            count += 1
        poses, spent = sum(stamp > began for stamp in avatar.times), sum(child.cpu_times()[:2]) - spent
        with suppress(ConnectionError):
            devices.post(ports[1], bytes(200 << 20))
        grown = child.memory_info().rss - before
    print(f"{count / 3:,.0f} packets/s for 3 s: {poses / spent:.0f} poses a second of processor time.")
    print(f"After that and a request of 200 MB, memory has grown by {grown / 1e6:.1f} MB.")


def main() -> None:
    parts = {part.__name__: part for part in (latency, wall, loss, hour, flood)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))
            print()


if __name__ == "__main__":
    main()
