import json

import numpy as np
import pytest

from nocam.body.synthetic import exercise
from nocam.errors import NocamError
from nocam.evaluate.radar import HEADLINE, evaluate_radar
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.radar.recipe import RadarRecipe
from nocam.radar.axes import LEVEL
from nocam.radar.offline import track_radar
from nocam.radar.simulate import simulate_radar


@pytest.fixture(scope="module")
def arrays():
    """One recording twice, labelled with what the tracker makes of it: exactly, then 30 cm aside."""
    recording = simulate_radar(exercise())
    joints = (track_radar(recording).keypoints - [0, 1, 0]) @ LEVEL
    frames = len(recording)
    return {
        "points": np.tile(recording.points[:, ::-1], (2, 1)),
        "point_columns": np.array(["intensity", "doppler", "z", "y", "x"]),
        "offsets": np.concatenate([recording.starts, recording.starts[1:] + len(recording.points)]),
        "joints": np.concatenate([joints, joints + np.array([0.3, 0, 0])]),
        "h36m17_index": np.arange(17),
        "subject": np.repeat([1, 2], frames),
        "sequence": np.repeat([5, 6], frames),
        "frame": np.arange(2 * frames),
        "frame_rate": np.array(10.0),
    }


def saved(folder, arrays, **changes):
    np.savez(folder / "set.npz", **{name: array for name, array in (arrays | changes).items() if array is not None})
    return folder / "set.npz"


def test_figures_by_person_with_no_history_across_recordings(arrays, tmp_path):
    report = evaluate_radar([saved(tmp_path, arrays)])
    people = report.tables["Person"]
    assert people["all"][HEADLINE] < 0.1 and people["all"]["Jitter"] == pytest.approx(1, abs=0.01)
    assert [people[row]["Absolute mm"] for row in people] == pytest.approx([150, 0, 300], abs=0.1)
    assert people["subject 2"]["MAE cm"] == pytest.approx(10, abs=0.01)
    assert len(json.loads(report.json())["tables"]["Keypoint"]) == 17


def test_choosing_and_leaving_out_subjects(arrays, tmp_path):
    path = saved(tmp_path, arrays)
    assert list(evaluate_radar([path], subjects=[2]).tables["Person"]) == ["all", "subject 2"]
    with pytest.raises(NocamError, match="Subjects: 1, 2"):
        evaluate_radar([path], subjects=[3])
    assert {one.subject for part in RadarRecipe(leave_out=2).read([path]) for one in part} == {1}


def test_labels_relative_to_the_pelvis_have_no_absolute_error_and_are_stood_on_the_cloud_to_train(arrays, tmp_path):
    path = saved(tmp_path, arrays, joints=arrays["joints"] - arrays["joints"][:, :1])
    figures = evaluate_radar([path]).tables["Person"]["all"]
    assert np.isnan(figures["Absolute mm"]) and figures[HEADLINE] < 60
    echoes = RadarRecipe().data([path]).echoes
    assert echoes.unplaced.all() and np.allclose(echoes.keypoints[:, 0, ::2].mean(0), [0, -2], atol=0.2)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("subject", lambda _: None, "lacks subject"),
        ("offsets", lambda offsets: offsets[::-1], "offsets does not rise"),
        ("joints", lambda joints: joints * np.nan, "joints holds NaN"),
        ("joints", lambda joints: joints[:5], "joints has the shape"),
        ("h36m17_index", lambda index: index + 9, "names a joint"),
        ("frame_rate", lambda rate: 0 * rate, "out of range"),
    ],
)
def test_a_broken_data_set_is_refused(arrays, tmp_path, name, spoil, message):
    with pytest.raises(NocamError, match=f"set.npz.*{message}"):
        read_radar_dataset(saved(tmp_path, arrays, **{name: spoil(arrays[name])}))


def test_the_shipped_model_on_mars(data):
    figures = evaluate_radar([data / "radar/mars/test.npz"]).tables["Person"]["all"]
    assert figures["Frames"] == 7984 and figures[HEADLINE] <= 26 and figures["MAE cm"] <= 2.1
