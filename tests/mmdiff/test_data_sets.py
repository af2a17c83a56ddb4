import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from nocam.body.keypoint_shape import MIRRORED, named
from nocam.body.keypoints import keypoints
from nocam.errors import NocamError
from nocam.formats.datasets.mmbody import read_mmbody
from nocam.formats.datasets.mmfi import ACTIONS, Reading, is_test, read_mmfi
from nocam.formats.datasets.take import from_body


def everything(take):
    return take.read(range(take.frames))


def same(one, other):
    pairs = zip(everything(one.test[0]), everything(other.test[0]), strict=True)
    return all(np.array_equal(a.cloud, b.cloud) and np.array_equal(a.keypoints, b.keypoints) for a, b in pairs)


def test_mmfi_frames_pair_with_their_labels(roots, poses):
    split = read_mmfi(roots["mmdiff-mmfi"], Reading())
    assert [take.group for take in split.training] == ["S01", "S02"] and "3 of its 560" in split.about
    frames = everything(split.test[0])
    assert np.allclose([frame.keypoints for frame in frames], keypoints(poses), atol=1e-5)
    assert [len(frame.cloud) for frame in frames] == [24, 24, 24, 0, *[24] * 8]
    assert all((from_body(cloud[:, :3], body) < 0.1).all() for cloud, body in frames)


def test_mmfi_protocols_and_splits():
    assert [len(ACTIONS[protocol]) for protocol in (1, 2, 3)] == [14, 13, 27]
    assert ACTIONS[2] == (1, 6, 7, 8, 9, 10, 11, 12, 15, 16, 24, 25, 26)

    def tested(split, action=2):
        return [subject for subject in range(1, 41) if is_test(Reading(split=split), subject, action)]

    assert tested("cross-subject") == [5, 10, 15, 20, 25, 30, 35, 40]
    assert tested("cross-environment") == list(range(31, 41))
    for seed, action in (0, 2), (4, 13):  # as the data set's toolbox draws them
        np.random.seed(seed)  # noqa: NPY002
        assert tested("random", action) == sorted(np.random.permutation(40)[32:] + 1)  # noqa: NPY002


def test_mmfi_variants_read_the_same(write_mmfi, roots, tmp_path):
    usual = read_mmfi(roots["mmdiff-mmfi"], Reading())
    root = write_mmfi(tmp_path, cloud=lambda points: points[:, [0, 1, 2, 4, 3]])
    for stray in "E01/.DS_Store", "E01/S05/._A02":
        (root / stray).touch()
    (root / "E01/S05/A01").mkdir()  # another protocol's
    assert same(read_mmfi(root, Reading()), usual)
    for points in list(root.glob("E01/*/A02/mmwave")):
        shutil.move(points, root / "filtered_mmwave" / points.parent.relative_to(root))
    (root / "filtered_mmwave/E01/S05/A02/frame004.bin").unlink()
    assert same(read_mmfi(root, Reading(filtered=True)), usual)
    with pytest.raises(NocamError, match="filtered=true"):
        read_mmfi(root, Reading())


@pytest.mark.parametrize(
    "change",
    [
        {"cloud": lambda points: points * [1, -1, -1, 1, 1]},
        {"cloud": lambda points: points[:, [1, 0, 2, 3, 4]]},
        {"labels": lambda labels: labels[:, MIRRORED]},
    ],
)
def test_mmfi_names_the_setting_that_mends_a_wrong_assumption(write_mmfi, roots, tmp_path, change):
    with pytest.raises(NocamError) as refusal:
        read_mmfi(write_mmfi(tmp_path, **change), Reading())
    name, value = re.search(r"--set (\w+)=([-,\w]+)", str(refusal.value)).groups()
    mended = Reading(**{name: value == "true" or value})
    assert same(read_mmfi(tmp_path, mended), read_mmfi(roots["mmdiff-mmfi"], Reading()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cloud": lambda points: np.add(points, [4, 0, 0, 0, 0])}, "don't lie on the body.*No other axes"),
        ({"cloud": lambda points: np.hstack([points[:, :3], abs(points[:, 3:])])}, "Doppler"),
        ({"cloud": lambda points: points[:23].astype(np.float32)}, "frame001.bin has 460 bytes"),
        ({"cloud": lambda points: points[:0]}, "no radar points"),
        ({"labels": lambda labels: labels * 1000}, "in metres"),
        ({"labels": lambda labels: labels * [1, -1, 1]}, "upright"),
        ({"labels": lambda labels: labels[..., :2]}, r"ground_truth.npy.*\(12, 17, 2\)"),
        ({"labels": lambda labels: labels * np.nan}, "NaN"),
        ({"labels": lambda labels: labels.astype(object)}, "plain numbers"),
    ],
)
def test_mmfi_refuses(write_mmfi, tmp_path, change, message):
    with pytest.raises(NocamError, match=message):
        read_mmfi(write_mmfi(tmp_path, ["E01/S01/A02"], **change), Reading())


def test_mmfi_allows_for_sensors_that_stand_apart(write_mmfi, tmp_path):
    root = write_mmfi(tmp_path, cloud=lambda points: np.add(points, [0.3, -0.2, 0.4, 0, 0]))
    assert len(read_mmfi(root, Reading()).test) == 1


def test_mmbody_is_cropped_scaled_and_in_our_order(roots, poses):
    split = read_mmbody(roots["mmdiff-mmbody"])
    assert [take.group for take in split.test] == ["lab1", "smoke"] and len(split.training) == 2
    frames, limbs = everything(split.test[0]), named("pelvis", "hip", "knee", "ankle", "shoulder", "elbow", "wrist")
    assert np.allclose([frame.keypoints[limbs] for frame in frames], keypoints(poses)[:, limbs], atol=1e-5)
    for cloud, body in frames:
        assert len(cloud) == 40 and np.median(from_body(cloud[:, :3], body)) < 0.06
        assert (abs(cloud[:, 3:]).max(0) > 0.4).all() and abs(cloud[:, 3:]).max() < 2.1


def test_mmbody_breaks_a_recording_at_a_gap(write_mmbody, tmp_path):
    (write_mmbody(tmp_path, ["train/sequence_0"]) / "train/sequence_0/radar/frame_4.npy").unlink()
    assert [take.frames for take in read_mmbody(tmp_path).training] == [4, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda points: np.add(points, [0, 1, 0, 0, 0, 0]), "don't lie on the body"),
        (lambda points: points[:, [0, 1, 2, 5, 4, 3]], "last three columns"),
        (lambda points: points[:, :5], r"frame_0.npy.*\(60, 5\)"),
    ],
)
def test_mmbody_refuses(write_mmbody, tmp_path, change, message):
    with pytest.raises(NocamError, match=message):
        read_mmbody(write_mmbody(tmp_path, ["train/sequence_0"], change))


def test_points_stay_on_disk_until_they_are_wanted(write_mmfi, tmp_path):
    take = read_mmfi(write_mmfi(tmp_path), Reading()).test[0]
    Path(take.name, "mmwave/frame002.bin").write_bytes(b"")
    assert [len(frame.cloud) for frame in take.read(range(2))] == [24, 0]
