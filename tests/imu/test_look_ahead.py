from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nocam
from nocam import NocamError
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import chain, resample
from nocam.imu import estimator
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.look_ahead import file_estimator
from nocam.imu.models import load_imu_model
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SIX_SITES
from nocam.runtime.model import PART_PREFIX, SHIPPED


def track(frames, **options):
    return nocam.track(frames.recording("walk.csv"), height=1.75, calibrated=True, **options)


def test_files_look_ahead_unless_told_not_to(cli, sensed, tmp_path):
    assert np.abs(track(sensed.cut(slice(200))).positions - track(sensed).positions[:200]).max() > 2e-3
    recording = tmp_path / "walk.csv"
    track(sensed).save(tmp_path / "walk.npz")
    assert cli("simulate", "imu", tmp_path / "walk.npz", "-o", recording, "--calibrated")[0] == 0
    assert cli("track", recording, "--calibrated", "--causal", "-o", tmp_path / "causal.npz")[0] == 0
    causal = nocam.track(recording, calibrated=True, causal=True)
    assert_allclose(nocam.load_motion(tmp_path / "causal.npz").positions, causal.positions, atol=1e-5)
    assert np.abs(nocam.track(recording, calibrated=True).positions - causal.positions).max() > 2e-3


def test_looking_ahead_bridges_an_outage_better(walk, sensed):
    lost = (walk.time >= 3) & (walk.time < 4)
    frames = lose(sensed, lost[:, None])
    ahead, causal = (metrics.global_angles(track(frames, causal=it), walk)[lost].mean() for it in (False, True))
    assert ahead < causal


def test_blocks_leave_no_seam(walk, monkeypatch):
    frames = simulate_imu(chain([walk, walk]), SIX_SITES, replace(TYPICAL, lost_samples=0.2, outages=0.1), rate=128)
    usual = track(frames)
    monkeypatch.setattr(estimator, "_ROWS_A_BLOCK", 5)  # some hold no tick
    for name, array in track(frames).per_frame().items():
        assert np.isfinite(array).all()
        assert_allclose(array, getattr(usual, name), atol=2e-3, err_msg=name)
    assert 0 <= usual.contacts.min() <= usual.contacts.max() <= 1


@pytest.mark.parametrize("rate", [12, 20, 240])
def test_the_rate_hardly_matters(walk, sensed, rate):
    motion, usual = (resample(track(frames), 4) for frames in (simulate_imu(walk, SIX_SITES, rate=rate), sensed))
    assert metrics.global_angles(motion.cut(slice(45)), usual.cut(slice(45))).mean() < 2
    assert metrics.root_error(motion.cut(slice(45)), usual.cut(slice(45)), 2) < 0.1


@pytest.mark.parametrize("frames", [1, 2, 4, 200])
def test_stretches_between_long_gaps_do_not_see_each_other(walk, sensed, frames):
    def poses(frames):
        return file_estimator(walk.skeleton, load_imu_model(None)).track(frames)

    first, second = sensed.cut(slice(100, 100 + frames)), sensed.cut(slice(400, 500))
    both = poses(ImuFrames.join([first, replace(second, time=second.time + 60)]))
    assert_allclose(both.positions[:frames], poses(first).positions, atol=1e-4)
    assert rot.angle(rot.between(both.rotations[frames:], poses(second).rotations)).max() < 2e-3


def test_a_radar_has_no_such_pass(cli, walk, tmp_path):
    walk.save(tmp_path / "walk.npz")
    assert cli("simulate", "radar", tmp_path / "walk.npz", "-o", tmp_path / "radar.csv")[0] == 0
    with pytest.raises(NocamError, match="--causal does not apply"):
        nocam.track(tmp_path / "radar.csv", causal=True)


@pytest.mark.parametrize("stored", ["", "abcd"])
def test_a_damaged_backward_pass_is_refused(sensed, tmp_path, stored):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(SHIPPED / "imu.onnx")
    next(entry for entry in model.metadata_props if entry.key.startswith(PART_PREFIX)).value = stored
    onnx.save(model, tmp_path / "damaged.onnx")
    with pytest.raises(NocamError, match="is not a nocam model file"):
        track(sensed, model=tmp_path / "damaged.onnx")
