import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from nocam.errors import NocamError
from nocam.evaluate.mmdiff import predict
from nocam.formats.datasets.take import Take
from nocam.learn.export import export, load_weights
from nocam.learn.mmdiff.data import TakeData, arrays
from nocam.learn.mmdiff.first_stage import Frames
from nocam.learn.mmdiff.grouping import ball_query, farthest_points
from nocam.learn.optimiser import optimisers, schedule
from nocam.learn.recipes import RECIPES
from nocam.runtime.model import load_model

MMFI, MMBODY = "mmdiff-mmfi", "mmdiff-mmbody"


def tensors(batch):
    return {name: torch.as_tensor(array) for name, array in batch.items()}


def randomised(recipe):
    torch.manual_seed(0)
    network = recipe.network().eval().requires_grad_(False)
    for parameter in network.parameters():
        if not parameter.any():
            parameter.normal_(std=0.1)
    return network


def inputs(network, roots):
    recipe = network.settings
    take = recipe.read(roots[recipe.name]).test[0]
    given = tensors(arrays(take.read(range(take.frames)), recipe.given))
    return take, (given["points"], given["mask"], given["scene"], network.graph().inputs["state"])


@pytest.mark.parametrize(("name", "first", "second"), [(MMFI, 8.0, 17.7), (MMBODY, 128.6, 18.5)])
def test_the_sizes_are_the_published_ones(name, first, second):
    """Millions of weights in each stage, by the layer sizes of the authors' released code."""
    with torch.device("meta"):
        network = RECIPES[name].network()
    counts = [
        sum(weights.numel() for weights in part.parameters()) / 1e6 for part in (network.encoder, network.refiner)
    ]
    assert counts == pytest.approx([first, second], rel=0.05)


def test_farthest_points_and_balls_against_brute_force(rng):
    places, present = rng.normal(size=(3, 40, 3)).astype(np.float32), rng.random((3, 40)) < [[0.7], [1], [0.1]]
    chosen, real = farthest_points(torch.tensor(places), torch.tensor(present), 8)
    index, inside = ball_query(torch.tensor(places[:, :5]), torch.tensor(places), torch.tensor(present), 0.9, 40)
    for frame, cloud in enumerate(places):
        there = np.flatnonzero(present[frame])
        expected = [there[0]]
        while len(expected) < min(8, len(there)):
            expected.append(there[cdist(cloud[there], cloud[expected]).min(1).argmax()])
        assert chosen[frame, real[frame]].tolist() == expected
        for anchor, ball in enumerate(KDTree(cloud[there]).query_ball_point(cloud[:5], 0.9)):
            assert sorted(index[frame, anchor, inside[frame, anchor]].tolist()) == sorted(there[ball])


def test_the_released_noise_levels():
    with torch.device("meta"):
        kept = RECIPES[MMFI].network().refiner.kept
    betas = [1e-4 + 9e-4 * level / 50 for level in range(51)]
    assert kept == pytest.approx([np.prod([1 - beta for beta in betas[: level + 1]]) for level in (24, 12, 0)])


@pytest.mark.parametrize(("name", "method"), [(MMFI, "mmdiff"), (MMBODY, "mmdiff"), (MMFI, "mmmesh")])
def test_the_model_file_is_the_network_and_ignores_padding(roots, tiny, tmp_path, name, method):
    recipe = RECIPES[name].changed(tiny | {"method": method, "points": 48, "stack": 3, "spatial_stride": 6})
    network = randomised(recipe)
    export(network, recipe, tmp_path / "model.onnx", [], {})
    model = load_model(tmp_path, recipe.kind)
    load_weights(network, model)
    take, (points, mask, *rest) = inputs(network, roots)
    expected = network.infer(points, mask, *rest)[0]
    assert expected.std(0).mean() > 0.001
    assert np.allclose(predict(model.run, model, recipe, take, take.frames)[0], expected, atol=1e-4)
    rubbish = torch.where(mask[..., None], points, torch.nan)[:, :44]
    assert torch.allclose(network.infer(rubbish, mask[:, :44], *rest)[0], expected, atol=1e-4)


def test_training_windows_see_what_inference_sees(roots, tiny):
    network = randomised(RECIPES[MMBODY].changed(tiny | {"method": "coarse", "stack": 4}))
    take, given = inputs(network, roots)
    misses = network.infer(*given)[0].numpy() - [frame.keypoints for frame in take.read(range(take.frames))]
    errors = misses - misses[:, :1]
    data = TakeData([take], [take], network.settings.given, 1, 1, [])
    losses = [network(tensors(data.sample(np.random.default_rng(seed))), 0)["pose"].item() for seed in range(6)]
    ratios = np.array(losses)[:, None] / (10 * np.linalg.norm(errors, axis=-1).mean(1))
    assert (abs(ratios - 1).min(1) < 1e-4).all()


@pytest.mark.parametrize("moving", [True, False])
def test_conditions_are_computed_once_and_anchors_move_or_stay(roots, tiny, moving):
    network = randomised(RECIPES[MMBODY].changed(tiny | {"denoising_steps": 4, "moving_anchors": moving}))
    denoiser, calls, local = network.refiner.denoiser, [], []
    for part in denoiser.overall, denoiser.temporal, denoiser.lengths:
        part.register_forward_hook(lambda module, *_: calls.append(module))
    denoiser.local.register_forward_hook(lambda *seen: local.append(seen[2]))
    network.infer(*inputs(network, roots)[1])
    assert len(calls) == 3 and len(local) == 4 and local[0].any()
    assert torch.equal(local[0], local[-1]) != moving


def fit(network, losses, steps):
    (optimiser,) = optimisers(network, network.settings)
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = network.settings.learning_rate * schedule(step / steps)
        sum(losses().values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()


@pytest.mark.parametrize(
    ("name", "method"),
    [(MMFI, "coarse"), (MMBODY, "coarse"), (MMFI, "pointtransformer"), (MMBODY, "p4transformer"), (MMFI, "mmmesh")],
)
def test_first_stages_overfit(roots, tiny, poses, name, method):
    """Four frames: one arm raised, the other, both, and a squat."""
    recipe = RECIPES[name].changed(tiny | {"method": method, "window": 1, "stack": 1, "learning_rate": 0.005})
    frames = recipe.read(roots[name]).training[0].read(range(8, 12))
    takes = [Take("", "", 1, lambda _, frame=frame: [frame]) for frame in frames]
    torch.manual_seed(0)
    network, batch = recipe.network(), tensors(TakeData(takes, takes, recipe.given, 1, 1, []).validation[0])
    truth = (batch["keypoints"] - batch["keypoints"][:, :, :1])[-1]
    mean_pose = 1000 * (truth - truth.mean(0)).norm(dim=-1).mean()
    fit(network, lambda: network(batch, 0), 150)
    with torch.no_grad():
        error = network.eval().validate([batch])["coarse mm"]
    assert error < 0.4 * mean_pose


@pytest.mark.parametrize(
    ("name", "method"), [(MMFI, "mmdiff"), (MMBODY, "mmdiff"), (MMFI, "diffpose"), (MMFI, "poseformer")]
)
def test_refiners_overfit(roots, tiny, name, method):
    """Two true poses, and coarse ones that are 5 cm off in each coordinate."""
    recipe = RECIPES[name].changed(tiny | {"method": method, "hypotheses": 1})
    network = randomised(recipe)
    network.refiner.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    seen, (take, given) = [], inputs(network, roots)
    network.infer(*given)
    truth = torch.tensor(np.array([frame.keypoints for frame in take.read(range(1, 12, 10))] * 6))
    truth = truth - truth[:, :1]
    coarse = truth + 0.05 * torch.randn_like(truth) * torch.arange(17).clamp(max=1)[:, None]
    frames = Frames(*(part[[1, 11] * 6] for part in seen[0]))._replace(pose=coarse)
    network = recipe.network()
    fit(network, lambda: network.refiner.losses(frames, truth), 200)
    assert (network.eval().refiner(frames) - truth).norm(dim=-1).mean() < 0.6 * (coarse - truth).norm(dim=-1).mean()


def test_one_run_trains_the_first_stage_and_then_the_refiner(roots, tiny):
    recipe = RECIPES[MMFI].changed(tiny)
    batch = tensors(recipe.data([roots[MMFI]]).sample(np.random.default_rng(0)))
    for progress, learning in (0.1, "encoder"), (0.9, "refiner"):
        network = recipe.network()
        sum(network(batch, progress).values()).backward()
        assert {name.split(".")[0] for name, weights in network.named_parameters() if weights.grad is not None} == {
            learning
        }
    with pytest.raises(NocamError, match="--from"):
        recipe.changed({"frozen": True}).network()(batch, 0)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"method": "posformer"}, 'Did you mean "poseformer"'),
        ({"split": "cross-scene"}, "cross-environment"),
        ({"history": 0}, "history is 0"),
        ({"start_level": 60}, "less than noise_levels"),
        ({"point_axes": "x,x,y"}, "in some order"),
        ({"method": "mmmesh", "frozen": True}, "no second stage"),
    ],
)
def test_wrong_settings_are_refused(setting, message):
    with pytest.raises(NocamError, match=message):
        RECIPES[MMFI].changed(setting)
