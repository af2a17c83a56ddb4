import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from nocam.body import rotations as rot
from nocam.body.editing import chain, resample
from nocam.body.keypoint_shape import stature
from nocam.body.keypoints import KEYPOINT_NAMES, keypoints
from nocam.body.synthetic import exercise, stroll
from nocam.errors import NocamError
from nocam.evaluate.radar import HEADLINE, score, summary
from nocam.formats.radar.radar_table import write_radar_table
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.export import export, load_weights
from nocam.learn.radar.denoiser import CONDITIONS
from nocam.learn.radar.echoes import sightings, take_apart
from nocam.learn.radar.features import TRAIL, describe
from nocam.learn.radar.own_data import train_on_own_data
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.radar.simulated import SimulatedWindows, read_motions
from nocam.learn.radar.windows import Variety, Windows
from nocam.learn.trainer import Budget, train
from nocam.radar.labelled import Labelled
from nocam.radar.locator import pad
from nocam.radar.simulate import facing_radar, simulate_radar
from nocam.runtime.model import load_model

TINY = RadarRecipe(width=32, denoiser_width=8, denoiser_blocks=1, batch_frames=128, window_lengths=(16,))


@pytest.fixture(scope="module")
def labelled():
    truth = resample(facing_radar(exercise()), 10)
    return Labelled(simulate_radar(truth), keypoints(truth.positions), 1)


@pytest.fixture(scope="module")
def found(labelled):
    return [(labelled, max(sightings(labelled), key=len))]


def randomised(recipe):
    torch.manual_seed(0)
    network = recipe.network().eval().requires_grad_(False)
    if network.denoiser:
        torch.nn.init.normal_(network.denoiser.output.linear.weight, std=0.3)
    return network


def inputs(network, found, frames=12):
    points, mask = pad([sighting.points for _, sighting in found[0][1][:frames]])
    mask[5] = False
    scene = torch.tensor([0, -2, 1, 1, 0.1, 0]).repeat(frames, 1)
    return torch.tensor(points), torch.tensor(mask), scene, torch.zeros_like(network.graph().inputs["state"])


def test_unchanged_windows_are_the_recording(found, rng):
    ((labelled, seen),) = found
    batch = Windows(take_apart(found), np.array([0]), len(seen), Variety(), rng, np.array([0])).batch()
    points, mask = pad([sighting.points for _, sighting in seen])
    assert np.array_equal(batch["mask"][:, 0], mask)
    assert np.allclose(np.moveaxis(batch["points"][:, :, 0], 0, -1)[mask], points[mask], atol=2e-3)
    assert np.allclose(batch["keypoints"][:, 0] + rot.Y, labelled.keypoints[[frame for frame, _ in seen]], atol=1e-4)


def test_varied_windows_keep_the_points_on_the_body(found, rng):
    batch = Windows(take_apart(found), np.zeros(40, int), 16, Variety(0.5, 1, 1, 1, 0, 1), rng).batch()
    ranges = (
        np.linalg.norm(batch["points"][:3], axis=0)[..., None] - np.linalg.norm(batch["keypoints"], axis=-1)[:, :, None]
    )
    assert np.median(np.abs(ranges).min(-1)[batch["mask"]]) < 0.04
    heights = stature(batch["keypoints"]).mean(0)
    assert heights.min() < 1.6 and heights.max() > 1.9 and np.allclose(batch["scene"][0, :, 5], heights, atol=0.02)
    left, right = (batch["keypoints"][..., KEYPOINT_NAMES.index(f"{side}_hip"), 0] for side in ("left", "right"))
    assert (left > right).all()


def test_padding_and_the_order_of_points_change_nothing(found):
    network = randomised(TINY)
    points, mask, *rest = inputs(network, found)
    expected = network.infer(points, mask, *rest)[0]
    rubbish = torch.where(mask[..., None], points, torch.nan).flip(1)
    assert expected.isfinite().all()
    assert torch.allclose(network.infer(rubbish, mask.flip(1), *rest)[0], expected, atol=1e-4)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_each_condition_matters_and_can_be_switched_off(found, condition):
    whole = randomised(TINY)
    without = randomised(replace(TINY, conditions=tuple(name for name in CONDITIONS if name != condition)))
    assert without.load_state_dict(whole.state_dict(), strict=False).unexpected_keys
    given = inputs(whole, found)
    assert not torch.allclose(whole.infer(*given)[0], without.infer(*given)[0], atol=1e-4)


def test_conditions_are_computed_once_and_local_anchors_move(found):
    network = randomised(replace(TINY, denoising_steps=4, hypotheses=3))
    calls, anchors = [], []
    for part in network.denoiser.overall, network.denoiser.temporal, network.denoiser.lengths:
        part.register_forward_hook(lambda module, *_: calls.append(module))
    network.denoiser.local.register_forward_hook(lambda _, given, __: anchors.append(given[0]))
    given = inputs(network, found)
    network.infer(*given)
    assert len(calls) == 3 and len(anchors) == 4 and not torch.allclose(anchors[0], anchors[-1], atol=1e-3)
    coarse = randomised(replace(TINY, conditions=())).infer(*given)[0]
    assert torch.allclose(anchors[0].unflatten(1, (3, 17)).mean(1), coarse - coarse[:, :1], atol=1e-5)


def test_the_model_file_computes_what_the_network_does_frame_by_frame(found, tmp_path):
    recipe = replace(TINY, denoising_steps=3, hypotheses=2)
    network = randomised(recipe)
    export(network, recipe, tmp_path / "model.onnx", [], {})
    model = load_model(tmp_path, "radar")
    load_weights(network, model)
    points, mask, scene, state = given = inputs(network, found)
    for frame, expected in enumerate(network.infer(*given)[0]):
        at = slice(frame, frame + 1)
        out = model.run(
            points=points[at].numpy(), mask=mask[at].numpy(), scene=scene[at].numpy(), state=np.asarray(state)
        )
        state = out["next_state"]
        assert np.allclose(out["keypoints"][0], expected, atol=1e-3)


def test_a_tiny_network_learns_and_a_frozen_first_stage_stays(labelled, tmp_path):
    recipe = replace(TINY, vary_body=0, vary_place=0, vary_device=0, conditions=(), learning_rate=0.01)
    data = recipe.data_from([labelled], [labelled])
    first = load_model(train(recipe, [], tmp_path / "first", Budget(150), data=data), "radar")
    relative = labelled.keypoints - labelled.keypoints[:, :1]
    assert (
        summary([score(labelled, first)])[HEADLINE] < 700 * np.linalg.norm(relative - relative.mean(0), axis=-1).mean()
    )

    head = replace(recipe, conditions=CONDITIONS, frozen=True)
    second = load_model(train(head, [], tmp_path / "second", Budget(3), start_from=first, data=data), "radar")
    before, after = head.network(), head.network()
    load_weights(before, first)
    load_weights(after, second)
    assert all(map(torch.equal, before.encoder.parameters(), after.encoder.parameters()))
    assert after.denoiser.output.linear.weight.any()


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("own"), exercise(fps=30)
    truth = facing_radar(chain([first, first.cut(slice(150, None)), first]))
    write_radar_table(simulate_radar(truth), folder / "capture.csv")
    places = rot.rotate(rot.about(rot.X, np.pi / 2), keypoints(truth.positions)) + np.array([1, 2, 0])
    header = ",".join(["time", *(f"{name}_{axis}" for name in KEYPOINT_NAMES for axis in "xyz")])
    table = np.column_stack([truth.time + 100, places.reshape(len(truth), -1)])
    np.savetxt(folder / "labels.csv", table, "%.4f", ",", header=header, comments="")
    replace(truth, time=truth.time + 100).save(folder / "labels.npz")
    truth.save(folder / "labels.bvh")
    return folder


@pytest.mark.parametrize(("labels", "shipped"), [("labels.csv", True), ("labels.npz", False), ("labels.bvh", False)])
def test_training_on_a_capture_and_labels(own_files, tmp_path, labels, shipped):
    said, start = [], load_model(None, "radar") if shipped else None
    recipe = RadarRecipe(batch_frames=128, window_lengths=(16,)) if shipped else TINY
    paths = [own_files / labels, own_files / "capture.csv"]
    model = train_on_own_data(recipe, paths, tmp_path, Budget(40 if shipped else 2), 0, start, say=said.append)
    text = "\n".join(said)
    assert abs(float(re.search(r"clock offset (\S+) s", text)[1]) + (0 if "bvh" in labels else 100)) < 0.2
    before, after = map(int, re.findall(r"withheld frames: (\d+) mm", text))
    assert not shipped or after < 0.7 * before
    assert load_model(model, "radar").description["credits"] == (start.description["credits"] if shipped else [])


@pytest.mark.parametrize(
    ("names", "message"), [(["capture.csv"], "has no labels"), (["labels.csv"], "no capture"), (["gone.bin"], "gone")]
)
def test_incomplete_data_is_refused(own_files, tmp_path, names, message):
    with pytest.raises(NocamError, match=message):
        train_on_own_data(TINY, [own_files / name for name in names], tmp_path)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"conditions": "locl"}, 'Did you mean "local"'),
        ({"hypotheses": "0"}, "1 or more"),
        ({"heads": "5"}, "multiple"),
    ],
)
def test_wrong_settings_are_refused(setting, message):
    with pytest.raises(NocamError, match=message):
        RadarRecipe().changed(setting)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    stroll(fps=30).save(folder / "stroll.npz")
    return folder


def test_simulated_windows_have_their_points_on_a_body_that_stands_on_the_floor(corpus, rng):
    batch = SimulatedWindows(read_motions(CorpusFiles([corpus])).training, 64, 24, Variety(0.5, 1, 1), rng).batch()
    seen, truth = batch["mask"] & batch["scored"][..., None], batch["keypoints"]
    misses = np.moveaxis(batch["points"][:3], 0, -1)[..., None, :] - truth[:, :, None]
    assert np.median(np.linalg.norm(misses, axis=-1).min(-1)[seen]) < 0.25
    assert np.allclose(np.median(truth[..., 1].min(-1), 0) + batch["scene"][0, :, 2], 0.14, atol=0.1)
    steps = np.diff(np.linalg.norm(truth[:, :, 0], axis=-1), axis=0) / np.maximum(batch["scene"][1:, :, 4], 1e-3)
    doppler = (batch["points"][3] * seen).sum(-1)[1:] / np.maximum(seen.sum(-1)[1:], 1)
    assert np.corrcoef(steps[batch["scored"][1:]], doppler[batch["scored"][1:]])[0, 1] > 0.7


def test_motions_and_real_data_pretrain_first(own_files, corpus, tmp_path):
    paths, recipe = [own_files / "capture.csv", own_files / "labels.npz", corpus], replace(TINY, pretraining_steps=3)
    model = train_on_own_data(recipe, paths, tmp_path, Budget(2), say=lambda _: None)
    first, second = (
        load_model(one, "radar").description["training"]["validation"] for one in (tmp_path / "pretraining", model)
    )
    assert first["step"] == 3 and "real mm" not in first and {"real mm", "simulated mm"} <= second.keys()


def test_simulations_are_used_again_and_a_batch_depends_on_its_seed_alone(corpus):
    data = replace(TINY, simulated_frames=0).data_from([], [], read_motions(CorpusFiles([corpus])))
    first, other, again = (data.sample(np.random.default_rng(seed)) for seed in (0, 1, 0))
    assert all(np.array_equal(first[name], again[name], equal_nan=True) for name in first)
    assert np.array_equal(first["keypoints"][:, :, 0, 1:], other["keypoints"][:, :, 0, 1:])
    assert not np.array_equal(first["mask"], other["mask"])


def test_a_scene_turned_about_the_radar_gives_the_same_images(found):
    points, mask, scene, _ = inputs(randomised(TINY), found)
    turn = torch.tensor(rot.to_matrix(rot.about(rot.Y, 0.6)), dtype=torch.float32)

    def images(points, scene):
        scene = torch.nn.functional.pad(scene, (0, 1))[:, None]
        return describe(points.permute(2, 0, 1)[:, :, None], mask[:, None], scene, torch.zeros(1, TRAIL)).images

    expected = images(points, scene)
    points[..., :3], scene[:, :2] = points[..., :3] @ turn.T, scene[:, :2] @ turn[::2, ::2].T
    assert expected.std() > 0.01 and torch.allclose(images(points, scene), expected, atol=1e-3)
