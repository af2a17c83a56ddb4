import json

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from nocam.body.keypoints import keypoints
from nocam.cli.mmdiff import app
from nocam.errors import NocamError
from nocam.evaluate import mmdiff
from nocam.evaluate.mmdiff_tables import TABLES, paper_table
from nocam.evaluate.radar import HEADLINE
from nocam.formats.radar.radar_table import write_radar_table
from nocam.learn.export import load_weights
from nocam.learn.mmdiff.restored import Watcher, load_with_recipe
from nocam.learn.recipes import RECIPES
from nocam.radar.simulate import simulate_radar
from nocam.runtime.model import Model

MMFI, MMBODY = "mmdiff-mmfi", "mmdiff-mmbody"


def options(settings):
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def runs(roots, tiny, tmp_path_factory):
    """The table of methods on both data sets: every recipe and baseline, from the files to the figures."""
    folder = tmp_path_factory.mktemp("runs")
    for name, own in {MMFI: {"split": "cross-subject"}, MMBODY: {}}.items():
        printed = run("table", "methods", roots[name], "-o", folder / name, *options(tiny | own | {"steps": 10}))
        assert printed == (folder / name / "methods.md").read_text(encoding="utf-8")
    return {MMFI: folder / MMFI / "cross-subject", MMBODY: folder / MMBODY / "mmbody"}


@pytest.mark.parametrize(
    ("name", "baseline", "columns"),
    [
        (MMFI, "PointTransformer", ["cross-subject"]),
        (MMBODY, "P4Transformer", ["lab1", "smoke", "all frames", "mean of scenes"]),
    ],
)
def test_the_table_of_methods(runs, roots, name, baseline, columns):
    table, procrustes = json.loads((runs[name].parent / "methods.json").read_text())["tables"].values()
    assert {baseline, "mmMesh", "PoseFormer", "DiffPose", "mmDiff"} < set(table)
    assert all(list(row) == columns and all(20 < error < 300 for error in row.values()) for row in table.values())
    assert len({(*table[row].values(), *procrustes[row].values()) for row in table}) == len(table)
    alone = json.loads(run("eval", runs[name] / "mmdiff", roots[name], "--json"))["tables"]["Test part"]
    assert alone["all frames"][HEADLINE] == pytest.approx(table["mmDiff"][columns[-1]])


def test_refiners_share_one_frozen_first_stage(runs):
    stages = []
    for name in "method=coarse", "method=poseformer", "mmdiff":
        model, recipe = load_with_recipe(runs[MMFI] / name)
        load_weights(network := recipe.network(), model)
        stages.append(torch.nn.utils.parameters_to_vector(network.encoder.parameters()))
    assert torch.equal(stages[0], stages[1]) and torch.equal(stages[0], stages[2])


def test_another_refiner_trains_on_a_model_file(cli, runs, roots, tmp_path):
    changes = options({"frozen": "true", "method": "poseformer"})
    arguments = "--data", roots[MMBODY], "-o", tmp_path, "--steps", 1, "--from", runs[MMBODY] / "method=coarse"
    assert cli("train", MMBODY, *arguments, *changes)[0] == 0
    assert "poseformer" in run("eval", tmp_path, roots[MMBODY], "-o", tmp_path / "result")
    assert "smoke" in json.loads((tmp_path / "result.json").read_text())["tables"]["Test part"]


def test_a_sweep_trains_only_the_rows_that_are_new(runs, roots, tiny):
    before = {path: path.stat().st_mtime_ns for path in runs[MMBODY].glob("*/model.onnx")}
    report = paper_table("anchors", roots[MMBODY], runs[MMBODY].parent, tiny | {"steps": 10}, say=lambda _: None)
    after = {path: path.stat().st_mtime_ns for path in runs[MMBODY].glob("*/model.onnx")}
    assert [path.parent.name for path in after if after[path] != before.get(path)] == ["moving_anchors=False"]
    assert list(report.tables[HEADLINE]) == ["fixed anchors", "moving anchors"]


def test_mmfi_tables_have_a_column_and_runs_for_each_split(write_mmfi, tiny, tmp_path, monkeypatch):
    root = write_mmfi(tmp_path, ["E01/S01/A02", "E01/S02/A02", "E01/S05/A02", "E04/S31/A02"])
    monkeypatch.setitem(TABLES, "one", lambda _: {"first stage": {"method": "coarse"}})
    report = paper_table("one", root, tmp_path / "runs", tiny | {"steps": 1}, say=lambda _: None)
    assert list(report.tables[HEADLINE]["first stage"]) == ["random", "cross-subject", "cross-environment"]
    for split, person in {"random": "S01", "cross-subject": "S05", "cross-environment": "S31"}.items():
        table = mmdiff.evaluate_mmdiff(tmp_path / "runs" / split / "method=coarse", root).tables["Test part"]
        assert table[person][HEADLINE] == report.tables[HEADLINE]["first stage"][split]


@pytest.mark.parametrize("table", ["steps", "betas", "limb-weight", "history"])
def test_each_row_of_a_sweep_has_another_loss_and_one_is_the_recipe(roots, tiny, table):
    full, small = RECIPES[MMBODY], RECIPES[MMBODY].changed(tiny)
    rows = TABLES[table](full).values()
    assert sum(full.changed(changes) == full for changes in rows) == 1
    batch = {name: torch.tensor(array) for name, array in small.data([roots[MMBODY]]).validation[0].items()}
    losses = set()
    for changes in rows:
        torch.manual_seed(0)
        network = small.changed(changes).network().requires_grad_(False)
        for layer in network.encoder.decode, network.refiner.denoiser.output.linear:
            layer.weight.normal_()
        losses.add(sum(network(batch, 0.9).values()).item())
    assert len(losses) == len(rows)


def test_errors_are_those_of_the_definition(runs, roots, poses, monkeypatch):
    """The left wrist 17 cm off and everything 1 m aside; the frame without points doesn't count."""
    estimates = keypoints(poses) + np.array([1, 0, 0])
    estimates[:, 13, 1] += 0.17
    estimates[3] = 0
    blocks = iter([estimates[:8], estimates[8:]])
    monkeypatch.setattr(Model, "run", lambda *_, **__: {"keypoints": next(blocks), "next_state": None})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    row = mmdiff.evaluate_mmdiff(runs[MMFI] / "mmdiff", roots[MMFI]).tables["Test part"]["S05"]
    assert (row[HEADLINE], row["Absolute mm"], row["Frames"]) == pytest.approx((10, 1000.84, 11), abs=0.01)


def test_a_labelled_data_set_trains_a_model_that_tracks(cli, tiny, motion, tmp_path):
    recording, frames, data = simulate_radar(motion), np.arange(len(motion)), tmp_path / "train.npz"
    np.savez(
        data, points=recording.points, offsets=recording.starts, point_columns=["x", "y", "z", "doppler", "intensity"],
        joints=(keypoints(motion.positions) - [0, 1, 0])[..., [0, 2, 1]] * [1, -1, 1], h36m17_index=np.arange(17),
        subject=0 * frames, sequence=0 * frames, frame=frames, frame_rate=10,
    )  # fmt: skip
    write_radar_table(recording, tmp_path / "capture.csv")
    assert cli("train", MMFI, "--data", data, "-o", tmp_path, "--steps", 20, *options(tiny))[0] == 0
    assert cli("track", tmp_path / "capture.csv", "--model", tmp_path, "-o", tmp_path / "out.npz")[0] == 0
    assert np.load(tmp_path / "out.npz")["keypoints"].shape == (len(motion), 17, 3)
    figures = json.loads(cli("eval", "radar", data, "--model", tmp_path, "--json")[1])["tables"]["Person"]["all"]
    assert figures["Absolute mm"] < 250


def test_the_pictures_show_the_model_file(runs, roots, tmp_path):
    model, recipe = load_with_recipe(runs[MMBODY] / "mmdiff")
    watcher, take = Watcher(model), recipe.read(roots[MMBODY]).test[0]
    mmdiff.predict(watcher.run, model, recipe, take, 10)
    inside, result = watcher.inside(), mmdiff.predict(model.run, model, recipe, take, 10)[0][-1]
    assert np.allclose(inside.poses[[0, -1]], [watcher.coarse[-1][-1], result - result[0]], atol=1e-4)
    assert np.allclose(inside.attention.sum(-1), 1) and inside.attention.shape[-1] == 17 + len(inside.tokens)
    assert np.abs(inside.tokens[:, None] - inside.points).sum(-1).min(1).max() < 1e-4
    run("plot", model.path, roots[MMBODY], "-o", tmp_path)
    pictures = [np.array(Image.open(path)) for path in tmp_path.glob("*.png")]
    assert len(pictures) == 6 and all(picture.std() > 10 for picture in pictures)


def test_wrong_requests_are_refused(runs, roots, tmp_path):
    for arguments, message in [
        (("table", "step", roots[MMFI], "-o", tmp_path), 'Did you mean "steps"'),
        (("table", "steps", tmp_path, "-o", tmp_path), "neither"),
        (("table", "steps", roots[MMFI], "-o", tmp_path), "no test recordings"),
        (("eval", runs[MMFI] / "mmdiff", roots[MMBODY]), "not MM-Fi's folder"),
        (("eval", runs[MMFI] / "mmdiff", roots[MMFI], "--set", "split=random"), "can't change"),
        (("plot", runs[MMFI] / "method=mmmesh", roots[MMFI], "-o", tmp_path), "Expected mmdiff"),
        (("plot", runs[MMFI] / "mmdiff", roots[MMFI], "-o", tmp_path, "--frame", 3), "no points"),
    ]:
        with pytest.raises(NocamError, match=message):
            run(*arguments)
