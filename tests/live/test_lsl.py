"""All of LSL is confined to this machine, by `library`, before any of it runs."""

import secrets

import numpy as np
import pytest

from nocam import Live, NocamError
from nocam.formats.journal import Sample, read_events
from nocam.live.address import Address
from nocam.live.lsl import channel_layout, library

from .emulators import play, standing_first

AXES = ["qw", "qx", "qy", "qz", "ax", "ay", "az"]


@pytest.fixture
def lsl():
    try:
        return library(Address("lsl://any?reach=machine"))
    except NocamError:
        pytest.skip("needs the lsl extra")


def outlet(lsl, name, count, labels=None):
    info = lsl.StreamInfo(name, "IMU", count, 100, "float32", name)
    if labels:
        info.set_channel_labels(labels)
    return lsl.StreamOutlet(info)


def test_labels_are_those_of_the_imu_table():
    labels = [
        "Left Shank_GX",
        "left_shank_gy",
        "left_shank_gz",
        None,
        "left-shank az",
        "left_shank_ay",
        "left_shank_ax",
    ]
    assert channel_layout(labels, "s") == {"left_shank": [None, [6, 5, 4], [0, 1, 2], None]}
    assert channel_layout(AXES[:4], "phone") == {"phone": [[0, 1, 2, 3], None, None, None]}
    with pytest.raises(NocamError, match=r"no orientation for 'head'.*\?channels="):
        channel_layout(["head_ax", "head_ay", "head_az"], "s")


def test_a_stream_is_tracked_through_a_restart_and_sent_on(lsl, session, streams, until, error_of):
    name, labels = secrets.token_hex(6), [f"{site}_{axis}" for site in streams for axis in AXES]
    live = session(f"lsl://{name}", send=f"lsl://{name}-poses", sites=list(streams))
    first = outlet(lsl, name, len(labels), labels)
    assert first.wait_for_consumers(30)
    del first
    sensors = outlet(lsl, name, len(labels), labels)
    assert sensors.wait_for_consumers(30)
    inlet = lsl.StreamInlet(lsl.resolve_byprop("name", f"{name}-poses", timeout=30)[0])
    inlet.open_stream(30)

    def rows():
        for piece in standing_first(streams, lambda: live.poses):
            values = np.concatenate([part for _, *parts in piece.values() for part in parts], axis=1)
            yield from ((due, 777 + due * 1.0001, row) for due, row in zip(piece["head"][0], values, strict=True))

    play(rows(), lambda stamp, row: sensors.push_sample(row.tolist(), stamp))
    sent = list(live.poses)
    received, stamps = inlet.pull_chunk(30, len(sent))
    assert inlet.info(30).get_channel_labels()[3] == "pelvis_qw"
    live.close()
    assert error_of(sent) < 0.8
    np.testing.assert_array_equal(np.reshape(received, (-1, 24, 7))[..., :3], [pose.positions for pose in sent])
    np.testing.assert_allclose(np.diff(stamps), np.diff([pose.time for pose in sent]), atol=1e-6)
    kept = [one.data.wxyz for one in read_events(live.recording) if isinstance(one, Sample) and one.sensor == "head"]
    assert streams["head"][1][100].tolist() in kept


def test_a_stream_without_labels_needs_its_channels_named(lsl):
    name = secrets.token_hex(6)
    sensors = outlet(lsl, name, 7)
    for query, message in ("", "has no orientation"), ("?channels=qw,qx,qy,qz", "has 7 channels, and 4 are named"):
        with pytest.raises(NocamError, match=message):
            list(Live(f"lsl://{name}{query}", seconds=30, say=None))
    del sensors
