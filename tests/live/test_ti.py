import struct
import sys
from contextlib import suppress

import numpy as np
import pytest

from nocam import Live, NocamError, RadarTracker
from nocam.formats.journal import read_journal
from nocam.formats.radar.ti_packets import MAGIC
from nocam.formats.radar.ti_uart import write_uart
from nocam.formats.recordings import read_recording
from nocam.live.address import Address
from nocam.live.ti import TiRadar
from nocam.radar.recording import Mounting
from nocam.radar.simulate import simulate_radar

from .emulators import TiBoard, play, slime_timeline

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
COMMANDS = ["sensorStop", "flushCfg", "frameCfg 0 2 96 0 50 1 0", "sensorPosition 1.2 0 0", "sensorStart"]


@pytest.fixture
def board(tmp_path, stack):
    made = TiBoard(tmp_path)
    stack.callback(made.unplug)
    (tmp_path / "radar.cfg").write_bytes("\r\n".join(["\ufeff% a comment", "", *COMMANDS]).encode())
    made.url = f"ti://{made.data}?command={made.command}&cfg={tmp_path / 'radar.cfg'}"
    return made


@pytest.fixture(scope="module")
def capture(truth, tmp_path_factory):
    path = tmp_path_factory.mktemp("radar") / "walk.bin"
    write_uart(simulate_radar(truth.cut(slice(150, 350)), rate=20, mounting=Mounting(1.2)), path)
    return path


def packets_of(path):
    return [MAGIC + packet for packet in path.read_bytes().split(MAGIC)[1:]]


def clouds_of(hub, url, pieces):
    radar = TiRadar(hub, Address(url))
    for piece in pieces:
        hub.time += 0.01
        radar.receive(piece, hub.time)
    radar.close()
    return hub.samples()


def test_a_whole_packet_is_not_kept_waiting_for_the_next(hub, board, capture):
    packet = packets_of(capture)[0]
    (cloud,) = clouds_of(hub, f"ti://{board.data}", [packet[:5], packet[5:50], packet[50:]])
    np.testing.assert_array_equal(cloud.points, read_recording([capture]).frame(0))


def test_subframes_make_one_cloud(hub, board, capture):
    packet, count = packets_of(capture)[0], len(read_recording([capture]).frame(0))
    pieces = [
        packet[:20] + struct.pack("<I", number) + packet[24:36] + struct.pack("<I", part) + packet[40:]
        for number in range(1, 5)
        for part in (0, 1)
    ]
    assert [len(cloud.points) for cloud in clouds_of(hub, f"ti://{board.data}", pieces)][-3:] == [2 * count] * 3


@pytest.mark.parametrize(
    "name",
    ["uart_sdk3/iwr1843.bin", "uart_sdk3/awr1642.dat", "uart_people_tracking/iwr6843.bin", "uart_sdk2/iwr1443.dat"],
)
def test_real_captures_in_any_pieces_give_the_points_of_their_files(data, hub, board, rng, name):
    path = data / "samples" / "radar" / name
    content, expected = path.read_bytes(), read_recording([path], rate=10)
    cuts = np.sort(rng.integers(len(content), size=200))
    clouds = clouds_of(hub, f"ti://{board.data}", map(bytes, np.split(np.frombuffer(content, np.uint8), cuts)))
    assert len(expected) - 1 <= len(clouds) <= len(expected)
    np.testing.assert_array_equal(
        np.concatenate([one.points for one in clouds]), expected.points[: expected.starts[len(clouds)]]
    )
    assert (np.diff([cloud.time for cloud in clouds]) > 0).all()


def test_a_refused_command_is_named_with_its_line(board):
    board.refuses = "frameCfg"
    with pytest.raises(NocamError, match=r"radar.cfg, line 5: the radar refuses frameCfg \(Error -1\)"):
        Live(board.url)


def test_swapped_ports_are_noticed(board, monkeypatch):
    monkeypatch.setattr("nocam.live.ti._ANSWER_SECONDS", 0.1)
    with pytest.raises(NocamError, match=r"does not answer sensorStop.* Check that it is the radar's command port"):
        Live(f"ti://{board.command}?command={board.data}&cfg={board.url.rpartition('=')[2]}")


@pytest.mark.filterwarnings("ignore::nocam.NocamWarning")
def test_a_radar_is_configured_tracked_and_found_again_after_unplugging(board, session, capture, rng, until):
    live, packets = session(board.url), packets_of(capture)
    assert board.commands == COMMANDS
    packets[5], packets[9] = packets[5][:-70], rng.bytes(99) + packets[9]
    timeline = [(index / 20, "", packet) for index, packet in enumerate(packets)]
    play(timeline[:30], board.send)
    until(lambda: live.poses)
    board.unplug()
    board.plug()
    assert board.started.wait(30)
    play([(due, "", packet) for (due, *_), packet in zip(timeline, packets[30:], strict=False)], board.send)
    until(lambda: live.status.sensors[0].rate)
    live.close()
    until(lambda: board.commands == [*COMMANDS, *COMMANDS, "sensorStop"])
    kept = read_journal(live.recording)
    assert kept.mounting.height == 1.2 and len(packets) - 4 <= len(kept) < len(packets)
    again = list(Live(live.recording, speed=np.inf, say=None))
    np.testing.assert_array_equal([pose.positions for pose in again], [pose.positions for pose in live.poses])


@pytest.mark.filterwarnings("ignore::nocam.NocamWarning")
def test_poses_glide_through_the_trackers_own_at_60_hz(capture):
    poses = list(Live(capture, speed=np.inf, height=1.75, radar_height=1.2, say=None))
    recording, tracker, passed = read_recording([capture]), RadarTracker(1.75, Mounting(1.2)), 0
    np.testing.assert_allclose(np.diff([pose.time for pose in poses]), 1 / 60, atol=1e-6)
    for index, time in enumerate(recording.time):
        for own in tracker.step(time, recording.frame(index)):
            with suppress(StopIteration):
                reached = next(pose for pose in poses if pose.time > time + 0.03)
                np.testing.assert_allclose(reached.positions, own.positions, atol=1e-3)
                passed += 1
    steps = np.linalg.norm(np.diff([pose.positions[0] for pose in poses[3:]], axis=0), axis=1)
    assert passed > 20 and steps.min() > 0


@pytest.mark.filterwarnings("ignore::nocam.NocamWarning")
def test_a_radar_and_imus_stream_into_one_pose(board, session, trackers, streams, truth, tmp_path, until):
    live = session("slimevr://:0", board.url, sites=list(streams))
    worn, timeline = trackers(live.urls[0]), slime_timeline(streams)
    write_uart(simulate_radar(truth.cut(slice(120, 320)), rate=20, mounting=Mounting(1.2)), tmp_path / "walk.bin")
    clouds = [(index / 20, "", packet) for index, packet in enumerate(packets_of(tmp_path / "walk.bin"))]
    for site in streams:
        worn.connect(site)
    play(timeline[: len(streams)], worn.send)
    until(lambda: live.poses)
    both = sorted(timeline[len(streams) :] + clouds, key=lambda item: item[0])
    play(both, lambda site, data: (worn if site else board).send(site, data))
    live.close()
    assert not any("not used" in message or "Shake" in message for message in live.said)
    assert live.points is not None and live.poses[-1].keypoints is not None and live.poses[-1].sensors.sum() == 6
    assert len(read_journal(live.recording, radar=True)) > 30
    again = list(Live(live.recording, speed=np.inf, say=None))
    np.testing.assert_array_equal([pose.positions for pose in again], [pose.positions for pose in live.poses])
