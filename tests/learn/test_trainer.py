from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nocam
from nocam import NocamError
from nocam.body import metrics
from nocam.body.editing import chain
from nocam.imu.simulate import simulate_imu
from nocam.learn import trainer
from nocam.learn.export import load_weights
from nocam.learn.imu.facing import FacingRecipe
from nocam.learn.imu.recipe import ImuRecipe
from nocam.learn.recipes import recipe_named
from nocam.runtime.model import load_model

TINY = ImuRecipe(width=128, blocks=1, head_width=16, batch_ticks=96, validate_every=1000)


@pytest.fixture(scope="module")
def paths(walk, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "walk.npz"
    chain([walk, walk]).save(path)
    return [path]


@pytest.fixture(scope="module")
def batches(paths):
    return TINY.data(paths)


def test_training_from_the_command_line_learns_and_exports(cli, walk, paths, tmp_path):
    small = ["--set", "width=64", "--set", "blocks=1", "--set", "batch_ticks=192", "--set", "learning_rate=0.01"]
    status, _, said = cli("train", "imu", "--data", *paths, "-o", tmp_path, "--steps", 100, *small)
    assert status == 0 and "step 100" in said
    curves = EventAccumulator(str(tmp_path / "curves")).Reload()
    losses = [event.value for event in curves.Scalars("loss/rotation")]
    assert losses[-1] < 0.8 * losses[0] and curves.Scalars("validation/GA")
    motion = nocam.track(simulate_imu(walk, "all").recording("walk"), calibrated=True, model=tmp_path)
    assert metrics.global_angles(motion, walk).mean() < 8
    assert load_model(tmp_path, "imu").description["recipe"]["settings"]["width"] == 64


def test_a_killed_run_resumes_exactly(paths, batches, tmp_path, monkeypatch):
    class Dying:
        validation, credits, calls = batches.validation, [], 0

        def sample(self, rng):
            self.calls += 1
            if self.calls == 5:
                raise KeyboardInterrupt
            return batches.sample(rng)

    budget = trainer.Budget(steps=8)
    whole = trainer.train(TINY, paths, tmp_path / "whole", budget, data=batches)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    dying = Dying()
    with pytest.raises(KeyboardInterrupt):
        trainer.train(TINY, paths, tmp_path / "killed", budget, data=dying)
    resumed = trainer.train(TINY, paths, tmp_path / "killed", budget, data=dying)
    assert dying.calls == 9
    first, second = (torch.load(model.with_name("checkpoint.pt"))["parts"][:2] for model in (whole, resumed))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    with pytest.raises(NocamError, match="holds a run with width = 128"):
        trainer.train(TINY.changed({"width": "64"}), paths, tmp_path / "killed", budget, data=batches)


def test_a_run_that_learnt_nothing_gives_way_to_a_corrected_one(paths, batches, tmp_path):
    batch = batches.validation[0]
    broken = SimpleNamespace(sample=lambda rng: {**batch, "levers": batch["levers"] * np.nan})
    with pytest.raises(NocamError, match="diverged at step 0"):
        trainer.train(TINY, ["broken.npz"], tmp_path, trainer.Budget(steps=5), data=broken)
    assert (tmp_path / "checkpoint.pt").exists()
    model = trainer.train(TINY.changed({"width": 8}), paths, tmp_path, trainer.Budget(steps=1), data=batches)
    assert load_model(model, "imu").description["recipe"]["settings"]["width"] == 8


def test_a_budget_in_minutes_ends_with_a_model(paths, tmp_path):
    model = trainer.train(FacingRecipe(width=8, batch_windows=2), paths, tmp_path, trainer.Budget(minutes=0.005))
    assert load_model(model, "imu-facing").description["training"]["minutes"] >= 0.005
    with pytest.raises(NocamError, match='kind "imu-facing"'):
        nocam.ImuTracker(model=model)


def test_the_shipped_file_computes_what_its_weights_do_in_pytorch(walk):
    recipe, model = recipe_named("imu", {}, "shipped")
    network = recipe.network().eval()
    load_weights(network, model)
    frames = simulate_imu(walk, "head,left_wrist,right_thigh", rate=20).cut(slice(30, 70))
    frames.wxyz[10:15] = np.nan
    inputs = {**vars(frames), "height": np.float32([1.75]), "state": model.initial()}
    del inputs["time"]
    with torch.no_grad():
        expected = network.infer(*map(torch.tensor, inputs.values()))
    for (name, output), truth in zip(model.run(**inputs).items(), expected, strict=True):
        assert_allclose(output, truth, atol=2e-3, err_msg=name)
    assert "mocap.cs.cmu.edu" in " ".join(model.description["credits"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["imus"], 'Did you mean "imu"'),
        (["imu", "--set", "widht=8"], 'Did you mean "width"'),
        (["imu", "--set", "width=wide"], "Expected something like 256"),
        (["imu", "--set", "validate_every=0"], "validate_every is 0. Expected 1 or more"),
        (["imu", "--set", "learning_rate=0"], "learning_rate is 0.0. Expected a number above 0"),
        (["imu", "--set", "weight_decay=-1"], "weight_decay is -1.0. Expected 0 or more"),
        (["imu", "--set", "optimiser=adam"], 'Did you mean "adamw"'),
        (["radar", "--set", "ema=1"], "ema is 1.0. Expected 0 or more, and less than 1"),
        (["diffusionposer", "--set", "steps=0"], "steps is 0"),
        (["diffusionposer", "--set", "width=100"], "multiple of 8 heads"),
        (["diffusionposer", "--set", "denoising_steps=1001"], "1 to noise_levels"),
        (["conditional-transformer", "--set", "history_dropout=1"], "less than 1"),
        (["imu", "--steps", 5, "--minutes", 1], "either --steps or --minutes"),
        (["imu", "--from", "shipped", "--set", "width=8"], "another size"),
    ],
)
def test_wrong_settings_are_named(cli, paths, tmp_path, arguments, words):
    status, _, said = cli("train", *arguments, "--data", *paths, "-o", tmp_path)
    assert status == 2 and words in said


def test_a_run_that_fails_on_its_data_can_be_repeated_with_other_data(cli, paths, tmp_path):
    small = ["-o", tmp_path, "--steps", 1, "--set", "width=8", "--set", "batch_ticks=96"]
    assert cli("train", "imu", "--data", tmp_path / "none.npz", *small)[0] == 2
    assert cli("train", "imu", "--data", *paths, *small)[0] == 0
