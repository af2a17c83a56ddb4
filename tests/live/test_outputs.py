import json
import os
import socket
import threading
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation

from nocam import ImuTracker, Live, NocamError, load_motion
from nocam.body import rotations as rot
from nocam.body.skeleton import JOINT_NAMES, PARENTS
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.motion_inputs import read_motion
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.live import takes
from nocam.live.address import Address
from nocam.live.lines import JsonLines
from nocam.live.sinks import open_sink
from nocam.live.vmc import Vmc

from .emulators import HOST


@pytest.fixture
def avatar(stack):
    link = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    link.bind((HOST, 0))
    link.settimeout(10)
    return link, f"vmc://{HOST}:{link.getsockname()[1]}"


def test_an_avatar_built_from_vmc_messages_stands_as_the_pose_does(avatar, truth):
    (link, url), pose = avatar, truth[400]
    sink = Vmc(Address(url))
    sink.send([pose], 12.5)
    sink.close()
    datagrams = [link.recv(4096), link.recv(4096)]
    messages = [(one.message.address, one.message.params) for data in datagrams for one in OscPacket(data).messages]
    assert max(map(len, datagrams)) < 1472
    assert messages[:3] == [("/VMC/Ext/T", [12.5]), ("/VMC/Ext/OK", [1]), ("/VMC/Ext/Root/Pos", ["root", *[0] * 6, 1])]
    assert {address for address, _ in messages[3:]} == {"/VMC/Ext/Bone/Pos"}
    names, turns, places = [], {-1: Rotation.identity()}, {-1: np.zeros(3)}
    for joint, (_, (name, *values)) in enumerate(messages[3:]):
        names.append(name)
        places[joint] = places[PARENTS[joint]] + turns[PARENTS[joint]].apply(values[:3])
        turns[joint] = turns[PARENTS[joint]] * Rotation.from_quat(values[3:])
    # Unity's X points to the avatar's right, ours to its left.
    np.testing.assert_allclose([places[joint] for joint in range(22)], pose.positions[:22] * [-1, 1, 1], atol=1e-5)
    ours = dict(zip(JOINT_NAMES, names, strict=False))
    assert len(set(names)) == 22 and messages[3 + names.index("RightHand")][1][1] > 0.2
    assert [ours[name] for name in ("spine3", "left_hip", "left_collar", "right_foot")] == [
        "UpperChest", "LeftUpperLeg", "LeftShoulder", "RightToes",
    ]  # fmt: skip


def test_a_sink_can_be_given_fewer_frames(avatar, hub, truth):
    link, url = avatar
    sink = open_sink(f"{url}?fps=30", hub, False, print)
    for pose in islice(truth, 100):
        sink.send([pose], pose.time)
    sink.close()
    times = [OscPacket(link.recv(4096)).messages[0].message.params[0] for _ in range(60)][::2]
    np.testing.assert_allclose(times, np.arange(30) / 30, atol=0.01)


def test_a_replay_gives_the_trackers_poses_to_every_consumer(table, reported, tmp_path):
    live = Live(table, speed=np.inf, height=1.75, send=tmp_path / "poses.jsonl", take=tmp_path / "t.npz", fps=50)
    live.rolling, tracker, expected = True, ImuTracker(1.75), []
    poses = list(live)
    for row, time in enumerate(reported.time[:300]):
        rows = {site: SITES.index(site) for site in SIX_SITES}
        pose = tracker.step(time, {s: (reported.wxyz[row, i], reported.acceleration[row, i]) for s, i in rows.items()})
        expected += [pose.positions] * pose.present
    np.testing.assert_allclose([pose.positions for pose in poses], expected, atol=2e-3)
    lines = [json.loads(line) for line in (tmp_path / "poses.jsonl").read_text().splitlines()]
    np.testing.assert_allclose([line["rotations"] for line in lines], [pose.rotations for pose in poses], atol=1e-5)
    assert lines[0]["sensors"] == list(SIX_SITES) and lines[-1]["time"] == pytest.approx(2.99)
    np.testing.assert_allclose(load_motion(tmp_path / "t-001.npz").positions, expected[::2], atol=2e-3)


def test_takes_are_numbered_even_and_overwrite_nothing(truth, tmp_path, rng, monkeypatch):
    monkeypatch.setattr(takes, "MAX_TAKE_FRAMES", 40)
    (tmp_path / "take-002.bvh").write_text("mine")
    taker = takes.Takes(tmp_path / "take.bvh", 30, "smpl", print)
    for frame in range(100, 401):
        taker.rolling = not 200 < frame < 250
        if frame % 50 == 0 or rng.random() < 0.7:
            taker.follow([truth[frame]])
    taker.close()
    assert sorted(path.name for path in taker.saved) == ["take-001.bvh", "take-003.bvh", "take-004.bvh"]
    first = read_motion(tmp_path / "take-001.bvh")
    assert (len(first), (tmp_path / "take-002.bvh").read_text()) == (31, "mine") and first.fps == pytest.approx(
        30, 1e-3
    )
    np.testing.assert_allclose(first.positions[::3, :, ::2], truth.positions[100:201:10, :, ::2], atol=0.02)


def test_a_take_stays_with_its_person(truth, tmp_path):
    taker = takes.Takes(tmp_path / "take.npz", 100, "smpl", print)
    taker.rolling = True
    for frame in range(100):
        other = replace(truth[frame], person=1, positions=truth.positions[frame] + 3)
        taker.follow([other] if 30 < frame < 70 else [truth[frame], other])
    taker.close()
    take = load_motion(taker.saved[0])
    assert not take.present[31:70].any() and take.present[:31].all()
    np.testing.assert_allclose(take.positions[take.present], truth.positions[:100][take.present], atol=1e-3)


def test_a_take_that_cannot_be_written_is_an_error_at_the_end(table, tmp_path):
    (tmp_path / "file").touch()
    live = Live(table, speed=np.inf, take=tmp_path / "file" / "take.glb", say=None)
    live.rolling = True
    with pytest.raises(NocamError, match=r"take.glb: cannot be written"):
        list(live)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_stuck_reader_misses_frames_and_holds_nothing_up(truth, tmp_path):
    os.mkfifo(pipe := tmp_path / "poses.jsonl")
    sink = JsonLines(str(pipe), False, print, print)
    for pose in truth:
        sink.send([pose], 0)
    closer = threading.Thread(target=sink.close)
    closer.start()
    times = [json.loads(line)["time"] for line in pipe.read_text().splitlines()]
    closer.join()
    assert len(times) + sink.dropped == len(truth) and len(times) < 100 and times[-1] == truth.time[-1]


def test_a_slow_loop_gets_the_newest_poses_and_the_others_get_all(table, tmp_path):
    with Live(table, speed=50, send=tmp_path / "all.jsonl", take=tmp_path / "all.npz", fps=100, say=None) as live:
        live.rolling, poses = True, iter(live)
        first = next(poses)
        assert live.wait(30)
        rest = list(poses)
    assert len(rest) < 20 and rest[-1].time == pytest.approx(2.99) and first.time < 2.99
    assert len(load_motion(live.takes[0])) > 200


def test_the_viewer_follows_the_newest_pose(table, stack, until, monkeypatch):
    from nocam.live.view import LiveView

    live = stack.enter_context(Live(table, speed=np.inf, say=None))
    view = LiveView(live)
    monkeypatch.setattr(view.server, "get_clients", lambda: {0: None})
    live.sinks.append(view)
    last = list(islice(live, 200))[-1]
    until(lambda: view.scene and view.scene.stage.motion.time[0] >= last.time)
    assert len(view.scene.stage.worn) == 6 and view.address.startswith(f"http://{HOST}:")


def test_a_slow_table_of_gyroscopes_and_insoles_replays_at_over_60_hz(truth, tmp_path):
    frames = as_reported(simulate_imu(truth.cut(slice(0, 200)), "pelvis,left_shank", insoles=True, rate=25))
    recording = frames.recording("walk")
    spin = np.pad(rot.to_rotvec(rot.between(frames.wxyz[:-1, 0], frames.wxyz[1:, 0])) * 25, [(1, 0), (0, 0)])
    streams = replace(recording.streams[0], wxyz=None, gyroscope=spin), recording.streams[1]
    write_imu_table(replace(recording, streams=streams), tmp_path / "walk.csv")
    poses = list(Live(tmp_path / "walk.csv", speed=np.inf, record=tmp_path / "walk.nocam", say=None))
    np.testing.assert_allclose(np.diff([pose.time for pose in poses]), 1 / 75)
    assert all(pose.sensors.sum() == 2 for pose in poses) and poses[-1].contacts.tolist() == frames.insoles[-1].tolist()
    np.testing.assert_array_equal(list(Live(tmp_path / "walk.nocam", speed=np.inf))[-1].positions, poses[-1].positions)
