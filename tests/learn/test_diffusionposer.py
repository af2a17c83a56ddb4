import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import nocam
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.contacts import clearance, climbing, foot_contacts
from nocam.body.skeleton import MOVING, joints
from nocam.body.synthetic import exercise
from nocam.formats.imu.imu_table import write_imu_table
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import lose
from nocam.imu.models import load_imu_model
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES
from nocam.imu.ticks import Ticker
from nocam.imu.window import BODY, smoothed
from nocam.learn.corpus import Windows, moving_levers
from nocam.learn.diffusionposer.data import body_examples, corpus_frames, masks
from nocam.learn.diffusionposer.losses import WindowLosses
from nocam.learn.export import load_weights
from nocam.learn.recipes import recipe_named
from nocam.learn.restored import restored

NAMES = "diffusionposer", "diffusionposer-small", "conditional-transformer"
TRAINED = "diffusionposer", "conditional-transformer"
TINY = {
    "frames": 4, "width": 64, "layers": 1, "heads": 2, "feedforward": 64, "batch_size": 16, "learning_rate": 0.005,
    "heading_spread": 0.05, "energy_power": 0,
}  # fmt: skip
SPARSE = "pelvis,left_wrist,right_wrist"
ARM_RAISES = exercise().cut(slice(510))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diffusionposer")
    ARM_RAISES.save(folder / "all.npz")
    ARM_RAISES.cut(slice(130)).save(folder / "short.npz")
    return folder


@pytest.fixture
def trained(cli, files):
    """A scaled-down recipe's model, trained once on the arm raises."""

    def model(name):
        if not (files / name).exists():
            settings = [word for setting, value in TINY.items() for word in ("--set", f"{setting}={value}")]
            arguments = "--data", files / "all.npz", "-o", files / name, "--steps", 150, *settings
            assert cli("train", name, *arguments)[0] == 0
        return files / name

    return model


def examples(motion, ticks, **changes):
    """One window, from the start of the motion."""
    part = motion.cut(slice(corpus_frames(ticks)))
    arrays = part.world_rotations[:, MOVING], part.positions, clearance(part), climbing(part)
    arrays = *arrays, moving_levers(part.skeleton)
    windows = Windows(*(array[None] for array in arrays), np.float32([1.75]), **changes)
    return body_examples(SimpleNamespace(windows=lambda *_: windows), np.random.default_rng(0), 1, ticks, False)


def test_the_full_size_is_the_published_one():
    recipes = [recipe_named(name, {})[0] for name in NAMES]
    full, small, conditional = (sum(map(torch.numel, recipe.network().parameters())) for recipe in recipes)
    assert full == pytest.approx(34e6, rel=0.05) and conditional == pytest.approx(34e6, rel=0.05)
    assert (recipes[1].layers, recipes[1].width) == (4, 256) and small < full / 7
    table_8 = {"optimiser": "adamw", "learning_rate": 1e-4, "batch_size": 256, "steps": 200_000, "noise_levels": 1000}
    assert vars(recipes[0]).items() >= {**table_8, "frames": 61, "denoising_steps": 30}.items()


def test_scaled_down_the_small_recipe_is_the_large_one():
    large, small = (recipe_named(name, TINY)[0] for name in NAMES[:2])
    assert isinstance(small, type(large)) and vars(small) == vars(large)


def test_the_noise_follows_the_cosine_schedule():
    levels = np.arange(1001)
    curve = np.cos((levels / 1000 + 0.008) / 1.008 * np.pi / 2) ** 2
    kept = recipe_named("diffusionposer", TINY)[0].network().kept(torch.tensor(levels))
    assert_allclose(kept.ravel(), curve / curve[0], atol=1e-6)


def test_training_sees_the_features_that_tracking_makes(walk):
    motion = walk.cut(slice(150, None))
    frames = examples(motion, 20).frames[0]
    sensors = simulate_imu(motion, insoles=True).cut(slice(61))
    ticks = Ticker(sensors).advance(sensors).ticks
    sensed = BODY.sensed(ticks.wxyz, smoothed(ticks.acceleration), ticks.insoles)[1:]
    measured = ~np.isnan(sensed[0])
    assert measured.sum() == 13 * 9 + 4
    assert_allclose(frames[4:, measured], sensed[4:, measured], atol=0.02)
    parts, root = BODY.unpack(frames), motion.positions[:61:3, 0]
    assert_allclose(parts.step.cumsum(0), root[1:, ::2] - root[0, ::2], atol=1e-4)
    assert_allclose(parts.height[:, 0], root[1:, 1], atol=0.02)


def test_recorded_sensors_take_the_place_of_simulated_ones(walk):
    real = ImuFrames.empty(walk.time[: corpus_frames(5)])
    real.wxyz[:, 0], real.acceleration[:, 0] = rot.about(rot.Y, np.pi / 2), (1, 2, 3)
    batched = ImuFrames(real.time, real.wxyz[None], real.acceleration[None], real.insoles[None])
    ours, expected = examples(walk, 5, sensors=batched).frames, examples(walk, 5).frames
    parts = BODY.unpack(expected)
    parts.x_axes[..., 0], parts.y_axes[..., 0], parts.acceleration[..., 0] = (0, 0, -1), (0, 1, 0), (1, 2, 3)
    assert_allclose(ours, expected, atol=1e-5)


def test_each_loss_measures_what_it_names(walk):
    motion = walk.cut(slice(150, None))
    truth = examples(motion, 20)
    batch = {"clean": torch.tensor(BODY.to_network(truth.frames, 0.0)), "levers": torch.tensor(truth.levers)}

    def losses(frames):
        found = WindowLosses(BODY)(torch.tensor(BODY.to_network(frames, 0.0)), batch)
        return {name: loss.item() for name, loss in found.items()}

    exact, at_ticks = losses(truth.frames), slice(3, 61, 3)
    feet = motion.positions[at_ticks][:, joints("left_ankle", "left_foot", "right_ankle", "right_foot"), ::2]
    contacts = foot_contacts(motion.positions, 60)[at_ticks]
    slide = ((np.diff(feet, axis=0) * 20) ** 2 * (contacts[1:] & contacts[:-1])[..., None]).mean()
    assert exact == pytest.approx({**dict.fromkeys(exact, 0), "slide": slide}, rel=0.01, abs=1e-8)

    drifting = truth.frames.copy()
    BODY.unpack(drifting).step[...] += 0.01
    found = losses(drifting)
    assert found["travel"] == pytest.approx(((0.01 * np.arange(1, 21)) ** 2).mean(), rel=0.01)
    assert found["slide"] > 2 * slide and found["position"] == found["turning"] == 0

    rotations = motion.rotations.copy()
    rotations[:, joints("knee")] = rot.IDENTITY
    stiff = nocam.Motion.from_rotations(motion.skeleton, motion.time, rotations, motion.positions[:, 0])
    found, apart = losses(examples(stiff, 20).frames), (stiff.positions - motion.positions)[at_ticks]
    assert found["position"] == pytest.approx(((apart / 0.1) ** 2).mean(), rel=0.01) and found["turning"] > 0


def test_the_ablation_hides_the_newest_frame_and_most_of_the_history(rng):
    batch = masks(np.ones((200, 10, 190), np.float32), rng, BODY, 0.8)
    measured, by_feature = batch["measured"] == 1, batch["given"].swapaxes(1, 2)
    assert (by_feature[measured] == 1).all() and not by_feature[~measured][:, -1].any()
    assert (by_feature[~measured][:, :-1] == 0).mean() == pytest.approx(0.8, abs=0.01)
    assert len(np.unique(measured, axis=0)) > 50


@pytest.mark.parametrize("name", TRAINED)
def test_a_scaled_down_recipe_overfits(files, trained, name, rng):
    recipe, model = recipe_named(name, {"batch_size": 64}, str(trained(name)))
    network = recipe.network().eval()
    load_weights(network, model)
    batch = {key: torch.tensor(array) for key, array in recipe.data([files / "all.npz"]).sample(rng).items()}
    with torch.no_grad():
        error = network({**batch, "level": torch.full((64,), 200.0)}, 1.0)["features"]
    assert error < batch["clean"].var((0, 1)).mean() / 5


@pytest.mark.parametrize("name", TRAINED)
def test_a_trained_recipe_tracks_and_is_evaluated(cli, files, trained, name, tmp_path):
    truth, steps = ARM_RAISES.cut(slice(360)), [] if name == "conditional-transformer" else ["--denoising-steps", 5]
    write_imu_table(simulate_imu(truth, SPARSE).recording("arms"), tmp_path / "arms.csv")
    arguments = "--calibrated", "--model", trained(name), "-o", tmp_path / "out.npz", *steps
    assert cli("track", tmp_path / "arms.csv", *arguments)[0] == 0
    shoulders = [motion.rotations[:, joints("shoulder")] for motion in (nocam.load_motion(tmp_path / "out.npz"), truth)]
    error, unlearnt = (rot.angle(rot.between(guess, shoulders[1])).mean() for guess in (shoulders[0], shoulders[1][0]))
    assert error < 0.8 * unlearnt

    status, printed, _ = cli("eval", "imu", files / "short.npz", "--model", trained(name), "--json")
    assert status == 0
    assert next(iter(json.loads(printed)["tables"]["Accuracy"].values()))["GA °"] < 8


@pytest.mark.parametrize("name", TRAINED)
def test_the_file_tracks_as_its_weights_do_in_pytorch(trained, name):
    model, truth = recipe_named(name, {}, str(trained(name)))[1], ARM_RAISES.cut(slice(200, 215))
    steps, sensors = 3 if name == "diffusionposer" else None, simulate_imu(truth, SPARSE)
    trackers = (PoseEstimator(truth.skeleton, load_imu_model(each, steps)) for each in (model, restored(model)))
    assert_allclose(*(tracker.track(sensors).positions for tracker in trackers), atol=2e-3)


def test_stepping_equals_a_file_and_goes_on_through_a_loss_of_signal(trained):
    model, truth = trained("diffusionposer"), ARM_RAISES.cut(slice(120, 360))
    sensors = simulate_imu(truth, SPARSE)
    lost = (truth.time >= 3) & (truth.time < 4.5)
    sensors = lose(sensors, lost[:, None])
    options = {"height": 1.75, "calibrated": True, "model": model, "denoising_steps": [600, 200, 20]}
    whole, tracker = nocam.track(sensors.recording("arms"), **options), nocam.ImuTracker(**options)
    for row, time in enumerate(sensors.time):
        worn = np.flatnonzero(sensors.measured[row])
        pose = tracker.step(time, {SITES[i]: (sensors.wxyz[row, i], sensors.acceleration[row, i]) for i in worn})
        assert_allclose(pose.positions, whole.positions[row], atol=2e-3)
    errors = metrics.global_angles(whole, truth).mean(1)
    assert np.ptp(whole.rotations[lost], axis=0).max() > 0.02 and (whole.positions[:, joints("head"), 1] > 1.3).all()
    assert errors[truth.time > 5].mean() < errors[lost].mean() / 2


def test_sampling_from_the_command_line(cli, trained, tmp_path):
    def sample(seed):
        arguments = "--seconds", 1, "--height", 1.6, "--denoising-steps", 8, "--seed", seed
        assert cli("sample", "--model", trained("diffusionposer"), "-o", tmp_path / "new.npz", *arguments)[0] == 0
        return nocam.load_motion(tmp_path / "new.npz")

    first, again, other = sample(1), sample(1), sample(2)
    assert len(first) == 21 and first.skeleton.height == pytest.approx(1.6)
    assert_array_equal(first.positions, again.positions)
    assert np.abs(first.positions - other.positions).max() > 0.05
    assert (first.positions[:, joints("head"), 1] > 0.9).all()
    assert_allclose(first.skeleton.lowest(first.positions), 0, atol=0.1)


def test_options_that_do_not_fit_the_model_are_refused(cli, trained, tmp_path):
    prior, conditional = trained("diffusionposer"), trained("conditional-transformer")
    for arguments, words in (
        (["--model", conditional], 'kind "imu-conditional"'),
        (["--model", prior, "--seconds", "nan"], "Expected 0.05 to 3600 seconds"),
        (["--model", prior, "--denoising-steps", "0,500"], "noise levels that fall"),
    ):
        status, _, said = cli("sample", "-o", tmp_path / "new.npz", *arguments)
        assert status == 2 and words in said
    with pytest.raises(nocam.NocamError, match="another skeleton"):
        recipe_named("diffusionposer-opensim", {}, str(prior))
    for model in (None, conditional):
        with pytest.raises(nocam.NocamError, match="Leave out --denoising-steps"):
            nocam.ImuTracker(model=model, denoising_steps=5)
