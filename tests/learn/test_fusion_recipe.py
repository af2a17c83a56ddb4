from dataclasses import replace

import numpy as np
import pytest
import torch

from nocam import NocamError
from nocam.body import rotations as rot
from nocam.body.editing import chain
from nocam.body.synthetic import exercise, stroll
from nocam.fusion.movement import turned
from nocam.learn.export import export, load_weights
from nocam.learn.fusion.network import INPUTS
from nocam.learn.fusion.recipe import FusionRecipe, mirror
from nocam.runtime.model import load_model

TINY = FusionRecipe(width=32, hours=0.001, windows=4, window_frames=16)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "motion.npz"
    chain([stroll(), exercise(), stroll()]).save(path)
    return TINY.data([path])


@pytest.fixture(scope="module")
def shipped():
    return load_model(None, "fusion")


def scene(data, frames=slice(40)):
    return {name: data.validation[0][name][frames, 0].copy() for name in INPUTS}


def test_it_learns_and_its_model_file_computes_the_same(data, rng, tmp_path):
    torch.manual_seed(0)
    network = TINY.network()
    batch = {name: torch.as_tensor(values) for name, values in data.sample(rng).items()}
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(25):
        optimiser.zero_grad()
        sum(network(batch, 0).values()).backward()
        optimiser.step()
    with torch.no_grad():
        scores = network.eval().validate([batch])
        assert scores["files mm"] < 0.8 * scores["IMUs mm"] and scores["live cm"] < 0.8 * scores["anchor cm"]
        export(network, TINY, tmp_path / "model.onnx", [], {})
        model, given = load_model(tmp_path, "fusion"), scene(data)
        load_weights(again := TINY.network().eval(), model)
        expected = again.infer(*map(torch.as_tensor, given.values()), torch.zeros(1, TINY.width))
    for ours, theirs in zip(model.run(**given, state=model.initial()).values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_live_answer_is_the_same_frame_by_frame(data, shipped):
    whole, state = shipped.run(**scene(data), state=shipped.initial()), shipped.initial()
    for frame in range(40):
        out = shipped.run(**scene(data, slice(frame, frame + 1)), state=state)
        state = out["next_state"]
        np.testing.assert_allclose(out["turns"][0, 0], whole["turns"][0, frame], atol=1e-4)


def test_turning_the_room_turns_the_answer(data, shipped):
    given, other, turn = scene(data), scene(data), np.exp(2j)
    other["wxyz"] = rot.multiply(rot.about(rot.Y, np.float32(2)), other["wxyz"])
    for places in other["points"][..., :3], other["velocity"], other["scene"][:, :3], other["scene"][:, 3:6]:
        places[:] = turned(places, turn)
    before, after = (shipped.run(**one, state=shipped.initial()) for one in (given, other))
    for name in "turns", "shift":
        np.testing.assert_allclose(after[name], turned(before[name], turn), atol=1e-3)


def test_broken_speeds_and_intensities_give_a_finite_answer(data, shipped, rng):
    given = scene(data)
    given["points"][..., 3:] = rng.choice([np.nan, np.inf, -np.inf, 3e38, -1, 0], given["points"][..., 3:].shape)
    given["mask"][::3] = False
    assert all(np.isfinite(values).all() for values in shipped.run(**given, state=shipped.initial()).values())


def test_a_mirrored_batch_has_the_same_errors_to_mend(data, rng):
    batch, scores = data.sample(rng), []
    for _ in range(2):
        with torch.no_grad():
            scores.append(TINY.network().eval().validate([{name: torch.tensor(one) for name, one in batch.items()}]))
        mirror(batch)
    assert scores[1] == pytest.approx(scores[0], rel=1e-4)


def test_motions_that_are_too_short_and_wrong_settings_are_refused(tmp_path):
    stroll().cut(slice(100)).save(tmp_path / "short.npz")
    with pytest.raises(NocamError, match="too short"):
        TINY.data([tmp_path / "short.npz"])
    with pytest.raises(NocamError, match="hours"):
        replace(TINY, hours=0.0)
