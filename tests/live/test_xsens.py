import socket
from itertools import chain

import numpy as np
import pytest

from nocam import track
from nocam.formats.recordings import read_recording
from nocam.live.xsens import Xsens

from .emulators import HOST, play, port_of, spoiled, standing_first, xsens_timeline


def heard(xsens, timeline):
    for xsens.hub.time, _, datagram in timeline:
        xsens.receive(datagram, (HOST, 1), xsens.hub.time)
    return xsens.hub.samples()


@pytest.mark.parametrize("size", [44, 68])
def test_both_item_sizes_give_what_each_sensor_felt(source, hub, streams, size):
    samples = heard(source(Xsens), xsens_timeline(streams, size))
    assert {sensor.place for sensor in hub.sensors.values()} == set(streams)
    for name, sensor in hub.sensors.items():
        own = [sample.data for sample in samples if sample.sensor == name]
        for part, sent in zip(("time", "wxyz", "acceleration"), streams[sensor.place], strict=True):
            np.testing.assert_allclose([getattr(data, part) for data in own], sent, atol=1e-3)


def test_time_codes_undo_the_networks_jitter(source, streams, rng):
    timeline = spoiled(xsens_timeline({"head": streams["head"]}, skew=1.0002), rng, 0.1, 0.1, 0.05, 0.004, 0.1)
    times = np.array([sample.data.time for sample in heard(source(Xsens), timeline)])
    assert len(times) > 130 and np.diff(times[30:]).min() > 0.009
    assert np.abs(times[30:] - times[30:].round(2)).max() < 0.002


def test_a_new_recording_in_mvn_restarts_count_and_clock(source, streams):
    first = xsens_timeline({"head": streams["head"]})
    samples = heard(source(Xsens), first + [(due + 3, *rest) for due, *rest in first])
    assert len(samples) > 2 * len(first) - 15 and samples[-1].data.time == pytest.approx(3 + first[-1][0], abs=0.002)


@pytest.mark.parametrize(("sent", "advice"), [({"kind": b"02"}, "kinematics"), ({"character": 2}, "?character=2")])
def test_a_stream_without_our_sensors_is_explained(source, streams, sent, advice):
    xsens = source(Xsens)
    assert not heard(xsens, xsens_timeline(streams, **sent)[:3]) and advice in xsens.hint()


def test_a_real_walk_through_the_socket_bends_the_knees_as_its_files_do(data, session, rng):
    folder = data / "imu" / "recordings" / "neura_s02_walk"
    sites = {"00B40B91": "pelvis", "00B40BA5": "left_shank", "00B40C35": "right_shank"}
    sites |= {"00B40C45": "left_thigh", "00B40C3C": "right_thigh"}
    recording = read_recording([next(folder.glob(f"*{name}.txt")) for name in sites])
    rows = np.r_[0, 1150:1350]  # the stance, then the first steps
    streams = {
        sites[one.name]: (np.arange(len(rows)) / 100, one.wxyz[rows], one.acceleration[rows])
        for one in recording.streams
    }
    live = session("xsens://:0", sites=list(streams))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as mvn:
        pieces = (xsens_timeline(piece, skew=0.9999) for piece in standing_first(streams, lambda: live.poses))
        timeline = chain.from_iterable(spoiled(piece, rng, 0.2, 0.05, 0.05, 0.001, 0.05) for piece in pieces)
        play(timeline, lambda _, datagram: mvn.sendto(datagram, (HOST, port_of(live.urls[0]))))
    live.close()

    def most_bent(rotations):
        return np.degrees(2 * np.arccos(np.abs(np.array(rotations)[:, 4:6, 0]).clip(max=1))).max()

    offline = most_bent(track(recording, map=sites).rotations[1150:1350])
    assert offline > 40 and most_bent([pose.rotations for pose in live.poses]) == pytest.approx(offline, abs=10)
