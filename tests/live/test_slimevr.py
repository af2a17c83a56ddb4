import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nocam import Live
from nocam.live.slimevr import SlimeVr

from .emulators import (
    gravity_of,
    play,
    slime,
    slime_handshake,
    slime_info,
    slime_sample,
    slime_timeline,
    spoiled,
)  # fmt: skip

PEER, MAC, NAME = ("127.0.0.1", 5000), bytes.fromhex("a1b2c3d4e5f6"), "A1B2C3D4E5F6"
TURN, FREE = Rotation.from_rotvec([0.3, -1.1, 0.7]).as_quat(scalar_first=True), np.array([1.0, -2.0, 0.5])


def tell(slimevr, *packets, at=None, peer=PEER):
    """Whole datagrams, or (type, payload) with a sequence number that always counts."""
    slimevr.hub.time = slimevr.hub.time + 0.01 if at is None else at
    for packet in packets:
        slimevr.receive(packet if isinstance(packet, bytes) else slime(packet[0], 0, packet[1]), peer, slimevr.hub.time)
    return slimevr.hub.samples()


@pytest.fixture
def slimevr(source):
    made = source(SlimeVr)
    tell(made, slime_handshake(MAC))
    return made


@pytest.mark.parametrize("style", ["separate", "bundle", "compact", "owotrack"])
def test_every_packet_style_gives_what_the_sensor_felt(slimevr, style):
    sample = tell(slimevr, *slime_sample(TURN, FREE, style))[-1]
    assert sample.sensor == NAME
    np.testing.assert_allclose(sample.data.wxyz, TURN, atol=1e-4)
    np.testing.assert_allclose(sample.data.acceleration, FREE + gravity_of(TURN), atol=0.01)


@pytest.mark.parametrize(
    ("greeting", "query", "name", "free"),
    [
        (slime_handshake(MAC, 21), "", NAME, [-2, -1, 0.5]),
        (slime_handshake(MAC), "?turn=180", NAME, [-1, 2, 0.5]),
        (slime(3, 0), "?turn=0", PEER[0], FREE),
    ],
)
def test_old_firmware_has_its_acceleration_turned(source, greeting, query, name, free):
    (sample,) = tell(source(SlimeVr, query), greeting, *slime_sample(TURN, FREE, "bundle"))
    assert sample.sensor == name
    np.testing.assert_allclose(sample.data.acceleration, free + gravity_of(TURN), atol=1e-4)


def test_a_device_tells_its_sensors_places_battery_and_button(slimevr, hub):
    tell(slimevr, slime_info(9), slime_info(17, sensor=1), (12, struct.pack(">f", 0.4)))
    tell(slimevr, *slime_sample(TURN, FREE, "bundle"), *slime_sample(TURN, FREE, "bundle", sensor=1), (21, b"\x05"))
    assert {name: sensor.place for name, sensor in hub.sensors.items()} == {
        NAME: "left_shank",
        f"{NAME}-1": "left_hand",
    }
    assert hub.sensors[NAME].battery == pytest.approx(0.4) and not hub.calibration_asked
    tell(slimevr, (21, b"\x03"))
    assert hub.calibration_asked


def test_repeated_late_and_empty_packets_are_dropped_and_loss_is_counted(slimevr, hub):
    ((kind, payload),) = slime_sample(TURN, FREE, "bundle")
    assert [len(tell(slimevr, slime(kind, n, payload))) for n in (1, 2, 2, 4, 3, 5)] == [1, 1, 0, 1, 0, 1]
    assert hub.sensors[NAME].link.loss == pytest.approx(1 / 5, abs=0.01)
    for nothing in np.zeros(4), np.full(4, np.nan):
        assert not tell(slimevr, *slime_sample(nothing, FREE, "bundle"))
    assert not tell(slimevr, slime(kind, 6, payload), peer=(PEER[0], 5001))  # it never greeted
    tell(slimevr, slime(0, 2**60))  # one corrupt number must not lock the tracker out
    assert sum(len(tell(slimevr, slime(kind, n, payload))) for n in range(6, 36)) >= 19


def test_a_still_tracker_is_held_for_as_long_as_it_answers(slimevr, hub):
    tell(slimevr, *slime_sample(TURN, FREE, "bundle"))
    for second in range(1, 20):
        tell(slimevr, slime(0, 0), at=second)
        slimevr.chores(second + 0.5)
        held = hub.samples()[-1]
        assert held.data.time == pytest.approx(second + 0.5, abs=0.011)
        np.testing.assert_allclose(held.data.acceleration, gravity_of(TURN), atol=1e-4)
    assert slimevr.sent.count(slime(1, 0)) == 19 and hub.sensors[NAME].count == 1
    slimevr.chores(22)
    assert not hub.samples()


def test_a_tracker_that_vanishes_in_mid_swing_is_lost_at_once(slimevr, hub):
    for angle in (0, 0.03):
        tell(slimevr, *slime_sample(Rotation.from_rotvec([angle, 0, 0]).as_quat(scalar_first=True), FREE, "bundle"))
    slimevr.chores(hub.time + 0.1)
    assert not hub.samples()


def test_a_walk_over_a_bad_network_is_tracked_and_its_recording_replays_exactly(
    session, trackers, streams, rng, error_of, until
):
    live = session("slimevr://:0", sites=list(streams))
    worn = trackers(live.urls[0])
    for site in streams:
        worn.connect(site)
    timeline = slime_timeline(streams, phases=rng.uniform(0, 0.01, 6))
    play(timeline[: len(streams)], worn.send)  # all that a still tracker sends
    until(lambda: live.poses)
    play(spoiled(timeline[len(streams) :], rng, 0.2, 0.05, 0.05, 0.001, 0.05), worn.send)
    status, sent = live.status, list(live.poses)
    live.close()
    assert error_of(sent) < 0.8
    assert {sensor.site for sensor in status.sensors} == set(streams)
    assert all(sensor.battery == 0.75 and 0 < sensor.quality <= 1 for sensor in status.sensors)
    assert 0.1 < np.mean([sensor.loss for sensor in status.sensors]) < 0.4
    again = list(Live(live.recording, speed=np.inf, say=None))
    assert [pose.time for pose in again] == [pose.time for pose in live.poses]
    np.testing.assert_array_equal([pose.positions for pose in again], [pose.positions for pose in live.poses])


@pytest.mark.filterwarnings("ignore::nocam.NocamWarning")
def test_trackers_join_drop_return_and_recalibrate_without_a_restart(session, trackers, streams, until):
    live = session("slimevr://:0", max_fps=60)
    worn, rest = trackers(live.urls[0]), {site: data for _, site, data in slime_timeline(streams)[: len(streams)]}

    def switch_on(site):
        worn.connect(site)
        worn.send(site, rest[site])

    def measured():
        return live.poses[-1].sensors.sum() if live.poses else 0

    switch_on("pelvis")
    until(lambda: "A00000000000 is on pelvis." in live.said)
    worn.send("pelvis", slime(21, 0, b"\x02"))
    until(lambda: measured() == 1)
    switch_on("head")
    until(lambda: measured() == 2)
    worn.send("head", slime_info(1, status=0))
    until(lambda: measured() == 1)
    switch_on("head")
    until(lambda: measured() == 2)
    worn.send("pelvis", slime(21, 0, b"\x02"))
    until(lambda: live.said.count("Tracking.") == 2)
    live.close()
    times = [pose.time for pose in live.poses]
    assert np.diff(times).max() > 0.6  # no poses while calibrating
    assert [pose.time for pose in Live(live.recording, speed=np.inf, say=None)] == times
