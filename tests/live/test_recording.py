import zipfile

import numpy as np
import pytest

from nocam import ImuSample, Live, NocamError, track
from nocam.body.metrics import global_angles
from nocam.formats import journal
from nocam.formats.journal import Calibration, Cloud, Frame, Placement, Sample
from nocam.formats.recordings import read_recording
from nocam.live.recorder import Recorder


@pytest.fixture(scope="module")
def kept(table, tmp_path_factory):
    live = Live(table, speed=np.inf, height=1.75, record=tmp_path_factory.mktemp("kept") / "walk.nocam", say=None)
    return list(live), live.recording


def written(path, events, kind="imu"):
    recorder = Recorder(path, journal.Settings(kind), print)
    recorder.add(events)
    recorder.close()
    return recorder.path


def test_every_event_comes_back_and_an_earlier_file_is_kept(tmp_path):
    events = [
        Placement("a", "head"), Calibration(0.1), Sample("a", ImuSample(0.1, [1, 0, 0, 0], [0, 0.5, 9])),
        Sample("b", ImuSample(0.2, None, [1, 2, 3], [4, 5, 6], [7, 8, 9])), Sample("a", ImuSample(0.3, [0, 1, 0, 0])),
        Sample("left_heel", ImuSample(0.3, contact=1)), Frame(0.3, True),
    ]  # fmt: skip
    cloud = np.arange(10, dtype=np.float32).reshape(2, 5)
    first, second = written(tmp_path / "a.nocam", events), written(tmp_path / "a.nocam", [Cloud(1, cloud)], "radar")
    assert list(journal.read_events(first)) == events and second.name == "a-001.nocam"
    np.testing.assert_array_equal(journal.read_journal(second).points, cloud)


def test_a_recording_is_read_from_a_zip(tmp_path):
    cloud = np.arange(10, dtype=np.float32).reshape(2, 5)
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        archive.write(written(tmp_path / "a.nocam", [Cloud(1, cloud)], "radar"), "a.nocam")
    np.testing.assert_array_equal(read_recording(tmp_path / "day.zip").points, cloud)


def test_track_reads_a_recording_as_it_reads_the_table(kept, table):
    ours, theirs = track(kept[1], height=1.75), track(table, height=1.75)
    assert len(ours) == len(theirs) and global_angles(ours, theirs).mean() < 0.1


def test_track_joins_the_stretches_of_two_calibrations(kept, tmp_path):
    def later(event):
        if isinstance(event, Sample):
            return Sample(event.sensor, ImuSample(event.data.time + 10, event.data.wxyz, event.data.acceleration))
        return event if isinstance(event, Placement) else event._replace(time=event.time + 10)

    events = list(journal.read_events(kept[1]))
    once = track(kept[1])
    assert once.skeleton.height == pytest.approx(1.75)  # as it was recorded
    motion = track(written(tmp_path / "two.nocam", [*events, *map(later, events)]))
    first, second = motion.cut(slice(len(once))), motion.cut(slice(-len(once), None))
    assert second.time[0] == pytest.approx(10) and any("has 2 calibrations" in note for note in motion.notes)
    assert motion.present.sum() == 2 * len(once) and not motion.sensors[~motion.present].any()
    assert max(global_angles(half, once).mean() for half in (first, second)) < 0.5
    np.testing.assert_allclose(second.positions[0, 0, ::2], first.positions[-1, 0, ::2], atol=1e-3)

    moving = [event for event in events if not isinstance(event, Sample) or event.data.time > 2]
    motion = track(written(tmp_path / "restless.nocam", [*events, *map(later, moving)]))
    assert len(motion) == len(once) and any(note.startswith("Warning: left out 12.") for note in motion.notes)


def test_a_file_cut_anywhere_replays_up_to_the_cut(kept, tmp_path, rng):
    poses, content, path = kept[0], kept[1].read_bytes(), tmp_path / "cut.nocam"
    for end in rng.integers(len(content) // 3, len(content) // 2, 2):
        path.write_bytes(content[:end])
        again = list(Live(path, speed=np.inf, say=None))
        assert len(again) > 20
        np.testing.assert_array_equal(again[-1].positions, poses[len(again) - 1].positions)


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_gives_poses_or_a_clear_error(kept, tmp_path, rng):
    content, path, refused = kept[1].read_bytes()[:24_000], tmp_path / "bad.nocam", 0
    for trial in range(40):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(160 if trial % 2 else len(damaged), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        try:
            assert all(np.isfinite(pose.positions).all() for pose in Live(path, speed=np.inf, say=None))
            journal.read_journal(path)
        except NocamError:
            refused += 1
    assert 10 < refused < 40


def test_a_full_disk_stops_the_recording_and_not_the_poses(table, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    poses = []
    with pytest.raises(NocamError, match=r"recording stopped \(No space left"):
        poses.extend(Live(table, speed=np.inf, record=tmp_path / "a.nocam", say=None))
    assert len(poses) > 200
