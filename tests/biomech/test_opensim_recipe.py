"""DiffusionPoser on OpenSim's skeleton: its data, its two recipes, and scoring on the shared joints."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nocam
from nocam.biomech import load_mot
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts
from nocam.body.editing import resample, retarget
from nocam.body.osim.points import POINTS
from nocam.body.osim.transfer import fit_motion
from nocam.body.skeleton import joints
from nocam.body.synthetic import exercise
from nocam.evaluate.shared_joints import shared_errors
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.corpus import read_clips
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.motion.mot import read_mot
from nocam.imu.simulate import simulate_imu
from nocam.imu.ticks import Ticker
from nocam.imu.window import LAI, smoothed

torch = pytest.importorskip("torch")
from nocam.learn.diffusionposer.lai_data import LaiCorpus  # noqa: E402
from nocam.learn.export import load_weights  # noqa: E402
from nocam.learn.recipes import recipe_named  # noqa: E402

NAMES = "diffusionposer-opensim", "conditional-transformer-opensim"
TINY = {
    "frames": 4, "width": 64, "layers": 1, "heads": 2, "feedforward": 64, "batch_size": 16, "learning_rate": 0.005,
    "heading_spread": 0.05, "energy_power": 0,
}  # fmt: skip
SETTINGS = [word for setting, value in TINY.items() for word in ("--set", f"{setting}={value}")]
ARM_RAISES = exercise().cut(slice(510))


def exported(folder, osim, model, **motions):
    """A person's folder as AddBiomechanics writes it."""
    for name in "Models", "IK", "ID":
        (folder / name).mkdir(parents=True)
    shutil.copy(osim, folder / "Models/match_markers_but_ignore_physics.osim")
    (folder / "Models/unscaled_generic.osim").write_text("not to be read")
    (folder / "ID/walk_grf.mot").write_text("inDegrees=no\nendheader\ntime\tground_force_vx\n0\t0\n")
    for name, motion in motions.items():
        fit_motion(motion, model).save(folder / f"IK/{name}_ik.mot")
    return folder


@pytest.fixture(scope="module")
def ann(tmp_path_factory, osim, model):
    return exported(tmp_path_factory.mktemp("people") / "ann/osim_results", osim, model, arms=ARM_RAISES)


@pytest.fixture
def trained(cli, ann, osim):
    """The prior learns from .mot files, and the ablation from a motion that is fitted to the model."""

    def run(name):
        if not (folder := ann.parent / name).exists():
            ARM_RAISES.save(own := ann.parents[1] / "arms.npz")
            data = [ann] if name == NAMES[0] else [own, "--osim", osim]
            assert cli("train", name, "--data", *data, "-o", folder, "--steps", 150, *SETTINGS)[0] == 0
        return folder

    return run


def test_training_sees_the_model_s_own_kinematics_and_what_tracking_sees(tmp_path, osim, model, walk, rng):
    (clip,) = read_clips([exported(tmp_path, osim, model, walk=walk.cut(slice(150, 300)))])
    corpus = LaiCorpus(0, None)
    corpus.add(clip)
    corpus.finish()._starts = lambda *_: np.array([0])
    frames, levers, height = (part[0] for part in corpus.examples(rng, 1, 40))
    assert frames.shape == (40, 139) and height == pytest.approx(model.height)

    x, y, z = model.segments(read_mot(tmp_path / "IK/walk_ik.mot", model)[1], POINTS).position.transpose(2, 0, 1)
    true = np.stack([-z, y, x], -1)
    axes = rot.to_matrix(LAI.rotations(frames)).transpose(0, 2, 3, 1).reshape(40, 3, -1)
    ours, ticks = (axes @ levers).swapaxes(1, 2), true[3:121:3]
    assert_allclose(ours[:, 1:] - ours[:, 1:2], ticks[:, 1:] - ticks[:, 1:2], atol=0.015)  # the knee slides
    parts = LAI.unpack(frames)
    assert_allclose(parts.step[1:].sum(0), (ticks[-1, 2] - ticks[0, 2] + ours[0, 2] - ours[-1, 2])[::2], atol=1e-3)
    feet = [POINTS.index(body) for body in ("calcn_l", "toes_l", "calcn_r", "toes_r")]
    assert (parts.contacts == (np.linalg.norm(np.gradient(true[:, feet], axis=0), axis=-1) < 0.005)[3:121:3]).all()

    sensors = simulate_imu(clip.motion).cut(slice(121))
    ticked = Ticker(sensors).advance(sensors).ticks
    sensed = LAI.unpack(LAI.sensed(ticked.wxyz, smoothed(ticked.acceleration), ticked.insoles)[1:])
    worn = ~np.isnan(sensed.x_axes[0, 0])
    assert worn.sum() == 12
    assert_allclose(parts.x_axes[..., worn], sensed.x_axes[..., worn], atol=1e-3)
    assert np.abs(parts.acceleration - sensed.acceleration)[4:].mean() < 0.15 * np.abs(sensed.acceleration).mean()


def test_a_fitted_motion_keeps_its_person_s_size(model, walk, rng):
    corpus, short = LaiCorpus(0, model), retarget(walk.cut(slice(60)), nocam.Skeleton.from_height(1.5))
    corpus.add(Clip("walk", "bob", resample(short, 100)))
    examples = corpus.finish().examples(rng, 1, 4)
    standing = np.tile(np.eye(3)[:, :, None], 16).reshape(3, -1) @ examples.levers[0]
    hip, ankle = (standing[:, POINTS.index(body)] for body in ("femur_r", "talus_r"))
    assert examples.height[0] == pytest.approx(1.5)
    assert np.linalg.norm(hip - ankle) == pytest.approx(0.483 * 1.5, abs=5e-4)


def test_a_treadmill_trial_travels(tmp_path, osim, model, walk):
    time = np.arange(90) / 60
    straight = walk.cut(slice(200, 290))
    way = straight.positions[-1, 0] - straight.positions[0, 0]
    held = replace(straight, positions=straight.positions - (way * time[:, None] / time[-1])[:, None])
    clips = read_clips([exported(tmp_path / "bob", osim, model, belt=held, floor=straight)])
    belt, floor = clips = list(clips)
    assert [clip.name for clip in clips] == ["bob/belt_ik", "bob/floor_ik"]
    ways = [clip.motion.positions[-1, 0] - clip.motion.positions[0, 0] for clip in clips]
    assert np.linalg.norm(ways[0] - ways[1]) < 0.25 * np.linalg.norm(ways[1])
    assert foot_contacts(belt.motion.positions, 60).mean() > 0.6 * foot_contacts(floor.motion.positions, 60).mean()


def test_the_shared_joints_leave_out_what_opensim_lacks(walk):
    def errors(**turns):
        rotations = walk.rotations.copy()
        for name, degrees in turns.items():
            rotations[:, joints(name)] = rot.multiply(rotations[:, joints(name)], rot.about(rot.X, np.radians(degrees)))
        other = nocam.Motion.from_rotations(walk.skeleton, walk.time, rotations, walk.positions[:, 0])
        return shared_errors(other, walk), metrics.pose_errors(other, walk)

    shared, every = errors(neck=30, head=30)
    assert max(shared.values()) < 1e-3 and every["LA °"] > 3
    shared, _ = errors(knee=11)
    shank = 2 * np.sin(np.radians(5.5)) * 0.248 * 175
    expected = {"GA °": 4, "LA °": 2, "legsLA °": 11 / 3, "backLA °": 0, "JPE cm": 2 * shank / 11}
    assert shared == pytest.approx(expected, abs=0.01)
    shared, _ = errors(spine3=11)
    assert (shared["GA °"], shared["LA °"], shared["backLA °"]) == pytest.approx((5, 1, 11 / 3), abs=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_a_scaled_down_recipe_overfits(trained, ann, name, rng):
    recipe, model = recipe_named(name, {"batch_size": 64}, str(trained(name)))
    network = recipe.network().eval()
    load_weights(network, model)
    batch = {key: torch.tensor(array) for key, array in recipe.data([ann]).sample(rng).items()}
    with torch.no_grad():
        error = network({**batch, "level": torch.full((64,), 200.0)}, 1.0)["features"]
    assert error < batch["clean"].var((0, 1)).mean() / 5


@pytest.mark.parametrize("name", NAMES)
def test_a_trained_recipe_tracks_to_a_mot_file_and_is_evaluated(cli, trained, name, osim, model, tmp_path):
    truth, steps = ARM_RAISES.cut(slice(360)), ["--denoising-steps", 5] * (name == NAMES[0])
    write_imu_table(simulate_imu(truth, "pelvis,left_wrist,right_wrist").recording("arms"), tmp_path / "arms.csv")
    arguments = "--model", trained(name), *steps
    assert (
        cli("track", tmp_path / "arms.csv", "--calibrated", *arguments, "--osim", osim, "-o", tmp_path / "a.mot")[0]
        == 0
    )
    ours, true = read_mot(tmp_path / "a.mot", model)[1]["arm_add_r"], fit_motion(truth, model).coordinates["arm_add_r"]
    assert np.abs(ours - true).mean() < 0.5 * np.abs(true[0] - true).mean()

    status, printed, _ = cli(
        "eval", "imu", exported(tmp_path / "ann", osim, model, arms=truth.cut(slice(130))), *arguments, "--json"
    )
    report = json.loads(printed)
    assert status == 0 and "11 joints" in report["about"]
    assert next(iter(report["tables"]["Accuracy"].values()))["GA °"] < 8


def test_a_head_sensor_turns_the_head_alone(trained):
    truth = ARM_RAISES.cut(slice(30))
    sensors = [simulate_imu(truth, sites) for sites in ("pelvis,head", "pelvis")]
    sensors[0].wxyz[:, 2] = turned = rot.about(rot.Y, np.linspace(0, 1, 30, dtype=np.float32))
    options = {"calibrated": True, "model": trained(NAMES[0]), "denoising_steps": 2}
    worn, bare = (nocam.track(frames.recording("arms"), **options) for frames in sensors)
    assert rot.angle(rot.between(worn.world_rotations[:, joints("head")[0]], turned)).max() < 1e-3
    assert_allclose(worn.positions, bare.positions, atol=1e-5)


def test_the_prior_is_sampled(cli, trained, osim, tmp_path):
    arguments = "--seconds", 1, "--denoising-steps", 4, "--osim", osim, "-o", tmp_path / "a.mot"
    assert cli("sample", "--model", trained(NAMES[0]), *arguments)[0] == 0
    assert (load_mot(tmp_path / "a.mot", osim).positions[:, joints("head"), 1] > 0.9).all()


def test_the_shipped_model_is_scored_as_fitted(cli, osim, walk, tmp_path):
    rotations = walk.rotations.copy()
    rotations[:, joints("knee")] = rot.multiply(rotations[:, joints("knee")], rot.about(rot.Z, np.radians(20)))
    nocam.Motion.from_rotations(walk.skeleton, walk.time, rotations, walk.positions[:, 0]).cut(slice(130)).save(
        tmp_path / "a.npz"
    )
    arguments = "eval", "imu", tmp_path / "a.npz", "--sites", "all", "--json"
    free, fitted = (json.loads(cli(*arguments, *more)[1]) for more in ([], ["--osim", osim]))
    assert "fitted to model.osim" in fitted["about"]
    # A hinge can't bend sideways.
    assert fitted["tables"]["Accuracy"]["all"]["legsLA °"] > 20 / 3
    assert fitted["tables"]["Accuracy"]["all"]["legsLA °"] > free["tables"]["Accuracy"]["all"]["legsLA °"]


def test_what_is_missing_or_ambiguous_is_named(cli, ann, osim, walk, tmp_path):
    def refused(recipe, *data):
        status, _, said = cli("train", recipe, "--data", *data, "-o", tmp_path / "run", "--steps", 1, *SETTINGS[:4])
        assert status == 2
        return said

    walk.save(tmp_path / "walk.npz")
    assert "fit it to with --osim" in refused(NAMES[0], tmp_path / "walk.npz")
    assert "Leave out --osim" in refused("diffusionposer", tmp_path / "walk.npz", "--osim", osim)
    (folder := tmp_path / "trials").mkdir()
    lines = (ann / "IK/arms_ik.mot").read_text().splitlines(keepends=True)
    (folder / "a.mot").write_text("".join(lines[:67] + lines[80:]))
    assert "has no model" in refused(NAMES[0], folder)
    shutil.copy(osim, folder / "one.osim")
    assert "rows are missing after 0.983333 s" in refused(NAMES[0], folder)
    shutil.copy(osim, folder / "two.osim")
    assert "could belong to one.osim or to two.osim" in refused(NAMES[0], folder)
