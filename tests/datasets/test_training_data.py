import json
from dataclasses import replace

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.skeleton import FOLLOWS
from nocam.evaluate import sweep
from nocam.formats.motion_inputs import read_clip
from nocam.imu.models import load_imu_model
from nocam.imu.sites import SITE_JOINTS, SITES, SIX_SITES

pytest.importorskip("torch")
from nocam.learn.corpus import find_glitches, split_corpus
from nocam.learn.corpus_files import CorpusFiles, with_root_motion
from nocam.learn.imu.data import ImuData

TRANSFORMER = ["width=8", "layers=1", "heads=1", "feedforward=8", "frames=6", "batch_size=4"]
TINY = {
    "imu": ["width=16", "blocks=2", "head_width=8", "batch_ticks=96", "hypotheses=2"],
    "conditional-transformer": TRANSFORMER,
}


def options(settings):
    return [word for setting in settings for word in ("--set", setting)]


@pytest.fixture(scope="module")
def downloads(make, walk, steps, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    make.amass(folder / "AMASS/CMU/01/01_poses.npz", walk)
    walk.save(folder / "AMASS/own.bvh")
    for subject, motion in (("s_01", walk), ("s_09", steps)):
        make.dip(folder / "DIP" / subject / "01.pkl", motion)
    make.totalcapture(folder / "TC", "s1_walking1", steps.cut(slice(130)))
    return folder


def test_poses_stay_on_disk_and_subjects_split_by_folder(make, walk, steps, tmp_path):
    make.amass(tmp_path / "ann/a_poses.npz", walk)
    make.amass(tmp_path / "bob/a_poses.npz", steps, mocap_framerate=120.0)
    training, validation = split_corpus([tmp_path], ["bob"], 0.5)
    assert (training.subjects, validation.subjects, validation.lengths.tolist()) == (["ann"], ["bob"], [120])
    assert isinstance(training.world.base, np.memmap)
    assert split_corpus([tmp_path], ["eve"], 0.5)[1].lengths.tolist() == [145, 24]


def test_a_30_hz_motion_keeps_its_accelerations(make, steps, tmp_path):
    path = make.amass(tmp_path / "a.npz", resample(steps, 30))
    root = split_corpus([path], [], 0.5)[0].root
    ours, true = (np.diff(path[:180], 2, 0) for path in (root, steps.positions[:, 0]))
    assert np.abs(ours - true).mean() < 0.1 * np.abs(true).mean()


def test_a_jump_is_a_glitch(steps):
    jumping = replace(steps, positions=steps.positions + (np.arange(len(steps)) >= 100)[:, None, None] * rot.X)
    assert not find_glitches(steps).any() and np.flatnonzero(find_glitches(jumping)).tolist() == [*range(95, 105)]


def test_the_model_fills_in_the_path(make, walk, tmp_path):
    clip = read_clip(make.dip(tmp_path / "s_01/01.pkl", walk))
    filled = with_root_motion(clip, load_imu_model(None)).motion
    ours, true = (motion.positions[-1, 0] - motion.positions[0, 0] for motion in (filled, walk))
    assert np.linalg.norm(ours - true) < 0.25 * np.linalg.norm(true)
    assert np.array_equal(filled.rotations, clip.motion.rotations)
    assert np.abs(filled.skeleton.lowest(filled.positions)).mean() < 0.02


def test_windows_of_real_sensors_still_fit_their_motion(make, walk, smpl, tmp_path, rng):
    paths = [make.amass(tmp_path / "ann/a.npz", walk), make.dip(tmp_path / "s_01/01.pkl", walk)]
    training, _ = split_corpus(CorpusFiles(paths, smpl), [], 0.5)
    windows = training.windows(rng, 60, 30)
    real = windows.sensors.measured.any((1, 2))
    apart = rot.angle(rot.between(windows.sensors.wxyz, windows.world[:, :, FOLLOWS[SITE_JOINTS]]))
    assert 10 < real.sum() < 50 and np.nanmax(apart[real]) < 1e-3
    # On either side, and mirrored or not, the shank's sensor is 5 cm before the middle of the bone.
    shanks = windows.places[:, [SITES.index("left_shank"), SITES.index("right_shank")]]
    np.testing.assert_allclose(
        shanks, np.outer(windows.height, [0, -0.124, 0.05 / 1.75])[:, None].repeat(2, 1), atol=1e-5
    )


def test_batches_carry_what_the_real_sensors_recorded(make, walk, tmp_path, rng):
    ori, acc = make.six(walk)
    np.savez(tmp_path / "a.npz", ori=ori, acc=0 * acc + [1, 0, 0], pose=make.poses(walk), tran=walk.positions[:, 0])
    batch = ImuData(*split_corpus([tmp_path / "a.npz"], [], 0.5), 480).sample(rng)
    head, thigh = (batch["acceleration"][:, :, SITES.index(site)] for site in ("head", "left_thigh"))
    assert {*head[~np.isnan(head)].tolist()} == {0, 1} and np.nanstd(thigh) > 0.6


@pytest.mark.parametrize("recipe", TINY)
def test_the_paper_s_protocol_runs_end_to_end(downloads, smpl, tmp_path, cli, recipe):
    common = ["--steps", 2, "--body-model", smpl, *options(TINY[recipe])]
    assert cli("train", recipe, "--data", downloads / "AMASS", "-o", tmp_path / "first", *common)[0] == 0
    status, _, said = cli(
        "train", recipe, "--data", downloads / "DIP", "--from", tmp_path / "first", "-o", tmp_path / "tuned", *common
    )
    assert status == 0 and "Left out 1 files of test data" in said
    for data, run in (("TC/imu", "first"), ("DIP/s_09", "tuned")):
        _, printed, _ = cli("eval", "imu", downloads / data, "--model", tmp_path / run, "--body-model", smpl, "--json")
        report = json.loads(printed)
        assert "Real sensors" in report["about"] and 0 < report["tables"]["Accuracy"][",".join(SIX_SITES)]["GA °"] < 180


def test_one_command_reruns_diffusionposer(downloads, smpl, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(sweep, "_SETS", {number: sets[-2:] for number, sets in sweep._SETS.items()})
    settings = options([*TRANSFORMER, "steps=2", "denoising_steps=1"])
    command = (
        "diffusionposer",
        downloads / "AMASS",
        downloads / "TC/imu",
        "-o",
        tmp_path,
        "--body-model",
        smpl,
        *settings,
    )
    status, _, said = cli(*command, "--dip", downloads / "DIP/s_01")
    assert status == 2 and "neither s_09 nor s_10" in said and not any(tmp_path.iterdir())

    status, printed, _ = cli(*command, "--dip", downloads / "DIP")
    assert status == 0 and (tmp_path / "figure2.png").stat().st_size > 10_000
    reports = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    assert all((tmp_path / f"{name}.md").read_text(encoding="utf-8") in printed for name in reports)
    assert {"Table 4", "Table 5", "Table 6"} < reports["tables4to6"]["tables"].keys()
    for name, trial in {"totalcapture": "s1_walking1", "table3": "s_09"}.items():
        ((scored, figures),) = reports[name]["trials"][",".join(SIX_SITES)].items()
        assert trial in scored and 0 < figures["GA °"] < 180
