import threading
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest

from nocam import Live, Motion
from nocam.body.metrics import global_angles
from nocam.body.synthetic import stroll
from nocam.formats.imu.imu_table import write_imu_table
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SIX_SITES
from nocam.live.address import Address
from nocam.live.hub import Hub

from .emulators import HOST, SlimeTrackers, port_of, streams_of


@pytest.fixture(scope="session")
def truth():
    """At 100 Hz: still for 1.2 s, then walking."""
    return stroll(1.75, 100).cut(slice(0, 500))


@pytest.fixture(scope="session")
def reported(truth):
    return as_reported(simulate_imu(truth, SIX_SITES), seed=4)


@pytest.fixture(scope="session")
def streams(reported):
    """From just before the first step."""
    return streams_of(reported.cut(slice(120, 320)))


@pytest.fixture(scope="session")
def table(reported, tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "walk.csv"
    write_imu_table(reported.cut(slice(0, 300)).recording("walk"), path)
    return path


class Bench(Hub):
    """A hub whose clock the test sets."""

    def __init__(self):
        self.said, self.time = [], 0.0
        super().__init__(self.said.append)

    def now(self):
        return self.time

    def samples(self):
        return self.take()[0]


@pytest.fixture
def hub():
    return Bench()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def source(hub, stack):
    """Makes a source on a free port, without its thread. What it would send is kept in `sent`."""

    def make(kind, query=""):
        made = stack.enter_context(closing(kind(hub, Address(f"test://{HOST}:0{query}"))))
        made.sent = []
        made.send = lambda datagram, receiver: made.sent.append(datagram)
        return made

    return make


class Kept(list):
    """A sink."""

    def send(self, poses, now):
        self.extend(poses)

    def close(self):
        pass


@pytest.fixture
def session(stack, tmp_path):
    """Starts a session that records, and keeps its poses and messages."""

    def start(*sources, **options):
        said = []
        options = {"countdown": 1, "max_fps": 100, "height": 1.75, "record": tmp_path / "raw.nocam", **options}
        live = stack.enter_context(Live(sources, say=said.append, take=tmp_path / "take.bvh", **options))
        live.said, live.poses = said, Kept()
        live.sinks.append(live.poses)
        live.start()
        return live

    return start


@pytest.fixture
def trackers(stack):
    return lambda url: stack.enter_context(closing(SlimeTrackers(port_of(url))))


@pytest.fixture
def background(stack):
    """Runs `job(stop)` until the test ends."""

    def run(job):
        stop = threading.Event()
        thread = threading.Thread(target=job, args=(stop,), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        return thread

    return run


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return found

    return wait


@pytest.fixture
def error_of(truth):
    """GA of the last half second of poses, whose clock is the truth's but for a shift, over that of standing."""

    def best(poses):
        poses = [pose for pose in poses if pose.time > poses[-1].time - 0.5]
        times = np.array([pose.time - poses[-1].time for pose in poses])
        rotations, positions = (
            np.array([getattr(pose, name) for pose in poses]) for name in ("rotations", "positions")
        )
        ours = Motion(poses[0].skeleton, times, rotations, positions)
        ends = range(270, 400, 2)
        errors = [global_angles(ours, truth.cut(np.rint(times * 100).astype(int) + end)).mean() for end in ends]
        return min(errors) / global_angles(truth.cut([0] * 50), truth.cut(slice(270, 320))).mean()

    return best
