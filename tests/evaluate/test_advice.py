import hashlib
import json
from dataclasses import replace
from math import comb

import numpy as np
import pytest

import nocam
from nocam.body import rotations as rot
from nocam.body.editing import standing
from nocam.body.skeleton import Skeleton, joints
from nocam.evaluate import set_search
from nocam.evaluate.set_scores import GOALS, SetScores, as_set, sites_of, subsets
from nocam.runtime.model import SHIPPED


def test_the_table_is_of_the_shipped_model():
    model = hashlib.sha256((SHIPPED / "imu.onnx").read_bytes()).hexdigest()
    assert SetScores.load().model == model, "Rebuild the table: see docs/placement.md."


@pytest.mark.parametrize("count", [1, 2, 3])
def test_every_small_set_is_measured(count):
    assert sum(one.bit_count() == count for one in SetScores.load().errors) == comb(13, count)


@pytest.mark.parametrize(
    ("goal", "parts"),
    [("legs", ("thigh", "shank", "foot")), ("arms", ("upper_arm", "wrist")), ("back", ("torso", "head"))],
)
def test_sensors_go_where_the_goal_is(goal, parts):
    advice = nocam.advise(3, goal)
    assert sum(site.endswith(parts) for site in advice.ranking[0].sites) >= (1 if goal == "back" else 2)
    errors = [choice.errors[goal] for choice in advice.ranking]
    assert errors == sorted(errors) and len(errors) == 5
    assert [len(choice.sites) for choice in advice.by_count] == [*range(1, 14)]
    assert advice.by_count[2] == advice.ranking[0] and all(choice.measured for choice in advice.by_count)
    assert advice.by_count[6].errors[goal] < advice.by_count[0].errors[goal]


def test_only_the_given_sites_are_used_and_estimates_are_marked(cli):
    sites = "Head,torso,left_upper_arm,left_wrist,left_thigh,left-foot"
    advice = nocam.advise(5, "travel", sites, top=99)
    assert len(advice.ranking) == 6 and all(set(one.sites) < set(advice.by_count[-1].sites) for one in advice.ranking)
    assert not any("right" in site or site == "pelvis" for site in advice.by_count[-1].sites)
    rows = json.loads(cli("advise", "--sensors", 5, "--for", "Travel", "--sites", sites, "--top", 9, "--json")[1])
    labels = [*rows["tables"]["The best sets of 5"]]
    assert ["estimated" not in label for label in labels] == [one.measured for one in advice.ranking]
    assert not all(one.measured for one in advice.ranking)


def test_estimates_come_close_to_sets_that_were_left_out():
    scores = SetScores.load()
    large = [one for one in scores.errors if one.bit_count() > 3][::14]
    hidden = SetScores("", "", True)
    for one in large:
        hidden.add(one, [])
    rest = replace(scores, errors={one: row for one, row in scores.errors.items() if one not in hidden.errors})
    ratios = rest.estimate(np.array(large)) / [scores.errors[one] for one in large]
    assert np.abs(ratios - 1).mean() < 0.06


def test_own_motion_decides(tmp_path, cli):
    """Someone who waves only the right arm overhead should wear a sensor there."""
    still = standing(Skeleton.from_height(), 3, 30)
    rotations, shoulder = still.rotations.copy(), joints("right_shoulder")[0]
    swing = rot.about(rot.X, -2.4 - 0.5 * np.sin(2 * still.time))
    rotations[:, shoulder] = rot.multiply(swing, rotations[:, shoulder])
    nocam.Motion.from_rotations(still.skeleton, still.time, rotations, still.positions[:, 0]).save(tmp_path / "a.npz")
    options = "--sensors", 2, "--for", "arms", "--sites", "torso,left_upper_arm,right_upper_arm,left_foot", "--json"
    status, printed, _ = cli("advise", tmp_path / "a.npz", *options)
    assert status == 0 and "your files" in printed
    rows = json.loads(printed)["tables"]["The best sets of 2"]
    assert "right_upper_arm" in next(iter(rows))


def test_the_search_finds_the_best_of_sets_that_it_mostly_leaves_untried(monkeypatch, walk, tmp_path):
    worth = np.linspace(0.02, 0.3, 13)[np.random.default_rng(0).permutation(13)]
    monkeypatch.setattr(set_search.Bench, "_errors", lambda _, bare: [float(np.exp(worth @ bare))] * len(GOALS))
    walk.cut(slice(150)).save(tmp_path / "a.npz")
    advice = nocam.advise(5, motions=tmp_path / "a.npz")
    assert set(advice.ranking[0].sites) == {nocam.SITES[index] for index in worth.argsort()[-5:]}


def test_a_table_is_read_as_it_was_written(tmp_path):
    scores = SetScores('a "quoted" story', "abc", True)
    scores.add(as_set(["head", "right_foot"]), [1, 2, 3, 4, 5.5])
    scores.save(tmp_path / "table.json")
    assert SetScores.load(tmp_path / "table.json") == scores
    assert {sites_of(one) for one in scores.errors} == {("head", "left_foot"), ("head", "right_foot")}
    assert subsets(0b101).tolist() == [1, 4, 5]


def test_the_plot_is_drawn(cli, tmp_path):
    pytest.importorskip("matplotlib")
    status, printed, _ = cli("advise", "--for", "legs", "--plot", tmp_path / "legs.svg")
    assert status == 0 and "Where to put 3 sensors, for legs" in printed
    assert "hips, knees and ankles" in (tmp_path / "legs.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--for", "leg"], 'Did you mean "legs"?'),
        (["--sensors", 0], "Expected 1 to 13"),
        (["--sites", "head,pelvis"], "Expected 1 to 2"),
        (["--sites", "left_ankle"], 'Did you mean "left_shank"?'),
        (["--top", 0], "1 or more"),
        (["--plot", "a.jpg"], "suffix"),
        (["--model", "other.onnx"], "Give motion files"),
        (["--rebuild", "table.json"], "training corpus"),
        (["missing.bvh"], "missing.bvh"),
    ],
)
def test_bad_options_get_one_message(cli, arguments, message):
    status, _, said = cli("advise", *arguments)
    assert status == 2 and message in said
