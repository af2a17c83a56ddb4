import json
from dataclasses import replace

import numpy as np
import pytest

from nocam import Motion
from nocam.biomech import analyse_gait, in_place, load_mot
from nocam.body.editing import standing
from nocam.body.skeleton import Skeleton, joints
from nocam.cli.biomech import gait


def marching(seconds=12.0):
    """Strides of 1.4 m in 1.2 s, 60% of it in stance. The left foot strikes at 0.3 s and the right at 0.9 s."""
    still = standing(Skeleton.from_height(), seconds, 100)
    positions, contacts = still.positions.copy(), []
    positions[:, :, 2] += 1.4 / 1.2 * still.time[:, None]
    for side, first in (("left", 0.3), ("right", 0.9)):
        stride, phase = np.divmod((still.time - first) / 1.2 + 1e-6, 1)
        swing, foot = np.clip((phase - 0.6) / 0.4, 0, 1)[:, None], joints(f"{side}_ankle", f"{side}_foot")
        positions[:, foot, 2] = still.positions[:, foot, 2] + 1.4 * (stride[:, None] + swing + first / 1.2)
        positions[:, foot, 1] += 0.1 * np.sin(np.pi * swing)
        contacts += [phase < 0.4, (phase > 0.1) & (phase < 0.6)]
    return replace(still, positions=positions, contacts=np.stack(contacts, 1).astype(np.float32))


def check(found, strides):
    assert len(found.strides) == strides
    assert (found.stride_length, found.cadence, found.speed) == pytest.approx((1.4, 100, 1.4 / 1.2), rel=0.01)


def test_events_and_figures():
    found = analyse_gait(marching())
    check(found, 18)
    assert [(round(time, 2), side, kind) for time, side, kind in found.events[:4]] == [
        (0.3, "left", "strike"), (0.42, "right", "off"), (0.9, "right", "strike"), (1.02, "left", "off"),
    ]  # fmt: skip
    assert found.strides[0].stance == pytest.approx(0.6)


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("contacts", [False, True])
def test_treadmills_and_motions_without_contacts(held, contacts):
    motion = marching() if contacts else replace(marching(), contacts=None)
    check(analyse_gait(in_place(motion) if held else motion), 18)


def test_flickers_are_no_steps():
    motion = marching()
    motion.contacts[160:165, :2], motion.contacts[245:247, :2] = 0, 1
    check(analyse_gait(motion), 18)


@pytest.mark.parametrize("field", ["present", "sensors"])
def test_gaps_are_skipped(field):
    motion = marching()
    seen = (motion.time < 4.1) | (motion.time > 6.5)
    motion.contacts[~seen], motion.positions[motion.time > 5] = 0, motion.positions[motion.time > 5] + 9
    found = analyse_gait(replace(motion, **{field: seen if field == "present" else np.tile(seen[:, None], 13)}))
    check(found, 12)
    assert not any(4.05 < event.time < 6.55 for event in found.events) and "1 gap" in found.notes[0]


def test_a_halt_is_no_stride():
    motion = marching()
    rows = np.r_[0:515, [515] * 200, 515:1201]
    halting = Motion(
        motion.skeleton, np.arange(len(rows)) / 100, *(a[rows] for a in list(motion.per_frame().values())[1:])
    )
    check(analyse_gait(halting), 16)


@pytest.mark.parametrize("seconds", [0, 2])
def test_standing_has_no_stride(seconds):
    found = analyse_gait(standing(Skeleton.from_height(), seconds, 50))
    assert not found.events and np.isnan(found.speed) and json.loads(found.json())["speed"] is None


def test_the_command(tmp_path, capsys):
    marching().save(tmp_path / "walk.npz")
    gait(tmp_path / "walk.npz")
    assert "100 steps/min" in capsys.readouterr().out
    gait(tmp_path / "walk.npz", json=True)
    assert json.loads(capsys.readouterr().out)["stride_length"] == pytest.approx(1.4)


def test_cadence_on_a_measured_treadmill_walk_is_the_hips_frequency(unpacked):
    folder = "motions/gpl_treadmill_expert3"
    motion = load_mot(unpacked(f"{folder}/S01DE504.mot"), unpacked(f"{folder}/model.osim"))
    hip = motion.coordinates["hip_flexion_r"]
    frequency = np.fft.rfftfreq(1 << 16, 1 / motion.fps)[np.abs(np.fft.rfft(hip - hip.mean(), 1 << 16)).argmax()]
    found = analyse_gait(motion)
    assert found.cadence == pytest.approx(120 * frequency, rel=0.02)
    assert 0.58 < np.mean([stride.stance for stride in found.strides]) < 0.68
