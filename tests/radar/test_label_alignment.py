from dataclasses import replace

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.keypoints import keypoints
from nocam.body.synthetic import exercise
from nocam.errors import NocamError
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.radar.label_alignment import Labels, align_labels
from nocam.radar.offline import track_radar
from nocam.radar.simulate import facing_radar

Z_UP = rot.multiply(rot.about(rot.Z, 2.0), rot.about(rot.X, np.pi / 2))


@pytest.mark.parametrize("turn", [Z_UP, rot.from_rotvec(np.array([0.5, 1.0, -0.4]))])
def test_recovers_clock_and_axes(rng, turn):
    truth = facing_radar(exercise(fps=50))
    slow = resample(truth, 10)
    noisy = keypoints(slow.positions) + rng.normal(0, 0.03, (len(slow), 17, 3))
    tracked = replace(slow, keypoints=noisy, present=np.ones(len(slow), bool))
    places = keypoints(truth.positions)
    labels = Labels("labels", truth.time[37:] + 1.7e9, rot.rotate(turn, places[37:]) + np.array([3, -4, 5]))
    alignment = align_labels(labels, tracked)
    assert abs(alignment.offset + 1.7e9) < 0.02 and alignment.agreement > 0.8
    assert np.abs(alignment.apply(labels).keypoints - places[37:]).max() < 0.04


def test_gaps_and_ends_have_no_labels():
    labels = Labels("labels", np.array([0, 0.1, 5, 5.1]), np.zeros((4, 17, 3)))
    assert labels.at(np.array([-1, 0.05, 2, 5.05, 6]))[1].tolist() == [False, True, False, True, False]


def test_too_short_is_refused():
    motion = exercise().cut(slice(120))
    tracked = replace(motion, keypoints=keypoints(motion.positions), present=np.ones(120, bool))
    with pytest.raises(NocamError, match=r"short\.csv shows a person for under"):
        align_labels(Labels("short.csv", motion.time, tracked.keypoints), tracked)


def test_finds_the_right_repetition_in_real_recordings(data):
    for labelled in read_radar_dataset(data / "radar/mars/test.npz")[::6]:
        labels = Labels("kinect", labelled.recording.time[20:] - 42.5, rot.rotate(Z_UP, labelled.keypoints[20:]) + 2)
        alignment = align_labels(labels, track_radar(labelled.recording))
        assert abs(alignment.offset - 42.5) < 0.1
        assert np.linalg.norm(alignment.apply(labels).keypoints - labelled.keypoints[20:], axis=-1).mean() < 0.07
