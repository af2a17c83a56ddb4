import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nocam.errors import NocamError
from nocam.evaluate.imu import evaluate_imu
from nocam.evaluate.report import Report
from nocam.evaluate.sweep import BEST, sweep_sensors
from nocam.imu.sites import SIX_SITES

SIX = ",".join(SIX_SITES)


def accuracy(*arguments, label=SIX, **options):
    return evaluate_imu(*arguments, **options).tables["Accuracy"][label]


def with_bent_knee(poses, degrees):
    """The left knee is a hinge about X, so this adds `degrees` to one of 17 joints."""
    return poses + np.radians(degrees) * np.eye(72)[12].reshape(24, 3)


def test_a_subject_who_is_not_in_the_data_is_named(make, steps, tmp_path):
    make.amass(tmp_path / "ann/walk_poses.npz", steps)
    assert "no clip to score: Bob." in evaluate_imu([tmp_path], subjects=["ann", "Bob"]).about


def test_the_report_has_the_mean_the_worst_trial_and_both_files(make, walk, steps, tmp_path, cli):
    make.amass(tmp_path / "data/ann/walk_poses.npz", steps)
    make.amass(tmp_path / "data/bob/squat_poses.npz", walk.cut(slice(540, 700)))
    make.amass(tmp_path / "data/bob/short_poses.npz", walk.cut(slice(60)))
    status, printed, _ = cli("eval", "imu", tmp_path / "data", "--sites", "all", "-o", tmp_path / "out/v1.2")
    assert status == 0 and printed == (tmp_path / "out/v1.2.md").read_text()
    report = json.loads((tmp_path / "out/v1.2.json").read_text())
    each = [report["trials"]["all"][name]["GA °"] for name in ("ann/walk_poses", "bob/squat_poses")]
    mean, worst = (report[part]["Accuracy"]["all"] for part in ("tables", "worst"))
    assert (mean["GA °"], worst["GA °"], mean["RE10 m"]) == (pytest.approx(np.mean(each)), max(each), None)
    assert max(each) < 10 and f"{np.mean(each):.3g} ({max(each):.3g})" in printed
    assert "2 clips" in printed and "Simulated sensors" in printed and "not comparable with the paper's" in printed


def test_real_sensors_are_used_where_there_are_any(make, steps, smpl, tmp_path):
    ori, acc = make.six(steps)
    ori[:, :2] = ori[:, :2] @ Rotation.from_euler("y", 40, degrees=True).as_matrix()
    np.savez(tmp_path / "a.npz", ori=ori, acc=acc, pose=make.poses(steps), tran=steps.positions[:, 0])
    report = evaluate_imu([tmp_path / "a.npz"], body_model=smpl)
    assert "Real sensors" in report.about and "13.3° off" in report.about and "not comparable" not in report.about
    assert report.tables["Accuracy"][SIX]["GA °"] > accuracy([tmp_path / "a.npz"], simulated=True)["GA °"] + 2
    with pytest.raises(NocamError, match="no real sensor at left_foot"):
        evaluate_imu([tmp_path / "a.npz"], ["pelvis,left_foot"])
    with pytest.raises(NocamError, match="--simulated"):
        evaluate_imu([tmp_path / "a.npz"], faults="typical")


def test_dip_imu_gives_no_figure_that_needs_a_path(make, steps, tmp_path):
    make.dip(tmp_path / "s_09/01.pkl", steps)
    row = accuracy([tmp_path], ["random:12"], label="random:12")
    assert row["GA °"] < 10 and np.isfinite(row["Jitter"]) and np.isnan([row["RE2 m"], row["Slide"]]).all()
    with pytest.raises(NocamError, match="no root motion"):
        evaluate_imu([tmp_path], simulated=True)


def test_joined_clips_give_long_windows(steps, tmp_path):
    steps.save(tmp_path / "a.npz")
    assert np.isfinite(accuracy([tmp_path / "a.npz"], joined_minutes=0.18)["RE10 m"])


def test_predictions_as_pip_saves_them(make, steps, tmp_path, cli):
    torch = pytest.importorskip("torch")
    ori, acc = make.six(steps)
    trial = {"acc": acc, "ori": ori, "pose": make.poses(steps), "tran": steps.positions[:, 0].copy()}
    torch.save({name: [torch.tensor(array)] * 2 for name, array in trial.items()}, tmp_path / "test.pt")
    (tmp_path / "pip").mkdir()
    for index, degrees in enumerate((17, 51)):
        pose = Rotation.from_rotvec(with_bent_knee(trial["pose"], degrees).reshape(-1, 3)).as_matrix()
        drifting = trial["tran"] + steps.time[:, None] * [0.1, 0, 0]
        torch.save((torch.tensor(pose).view(-1, 24, 3, 3), torch.tensor(drifting)), tmp_path / f"pip/{index}.pt")
    _, printed, _ = cli("eval", "imu", tmp_path / "test.pt", "--predictions", f"PIP={tmp_path / 'pip'}", "--json")
    mean, worst = (json.loads(printed)[part]["Accuracy"]["PIP"] for part in ("tables", "worst"))
    assert [mean["LA °"], worst["LA °"], mean["GA °"], mean["RE2 m"]] == pytest.approx([2, 3, 4, 0.2], abs=1e-3)


def test_predictions_by_name_may_lack_six_frames_at_each_end(make, steps, tmp_path):
    data = [make.dip(tmp_path / "s_09/01.pkl", steps), make.dip(tmp_path / "s_10/01.pkl", steps.cut(slice(130)))]
    options = {"site_sets": [], "predictions": {"TransPose": tmp_path / "theirs"}}
    make.dump(tmp_path / "theirs/s_09_01.pkl", {"pose": make.poses(steps)[6:-6]})
    report = evaluate_imu(data, **options)
    assert report.tables["Accuracy"]["TransPose"]["GA °"] < 1e-3 and "covers 1 of the clips" in report.about
    with pytest.raises(NocamError, match="No prediction of TransPose"):
        evaluate_imu(data[1:], **options)
    make.dump(tmp_path / "theirs/s_09_01.pkl", {"pose": make.poses(steps)[:100]})
    with pytest.raises(NocamError, match="has 100 frames, and the trial s_09/01 has 240"):
        evaluate_imu(data, **options)


def test_tip_s_nameless_predictions_find_their_trials(make, walk, tmp_path):
    z_up, order = Rotation.from_quat([0.5] * 4), [0, 1, 4, 7, 3, 6, 9, 13, 16, 18, 12, 15, 14, 17, 19, 2, 5, 8]

    def states(motion, degrees):
        poses = with_bent_knee(make.poses(motion), degrees)
        poses[:, 0] = (z_up * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
        path = z_up.apply(motion.positions[:, 0])
        return np.hstack([path, poses[:, order].reshape(len(motion), -1), np.zeros((len(motion), 57))])

    make.totalcapture(tmp_path, "s1_walking1", walk.cut(slice(300)))
    make.totalcapture(tmp_path, "s2_rom1", walk.cut(slice(520, None)))
    parts = [(walk.cut(slice(530, 700)), 34), (walk.cut(slice(70, 290)), 17)]
    saved = {"gt_list": [states(part, 0) for part, _ in parts], "ours_list": [states(*part) for part in parts]}
    report = evaluate_imu([tmp_path / "imu"], [], predictions={"TIP": make.dump(tmp_path / "tip.pkl", saved)})
    rows = [report.trials["TIP"][name] for name in ("s1_walking1", "s2_rom1")]
    assert [row[name] for row in rows for name in ("LA °", "RE2 m")] == pytest.approx([1, 0, 2, 0], abs=1e-3)


def test_the_sweep_yields_the_paper_s_tables_and_figure(make, steps, tmp_path, cli):
    pytest.importorskip("matplotlib")
    trial = make.totalcapture(tmp_path, "s1_walking1", steps.cut(slice(125)))
    status, printed, _ = cli("eval", "sweep", trial, "--json", "--figure", tmp_path / "figure.png")
    tables = json.loads(printed)["tables"]
    assert status == 0 and [len(table) for table in tables.values()] == [45, 63, 12, 6]
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert tables[BEST]["1"]["GA °"] == min(tables["Table 5"][f"{site} (real)"]["GA °"] for site in SIX_SITES)
    for kind in ("real", "simulated"):
        alone = accuracy([trial], simulated=kind == "simulated")
        assert tables["Table 6"][f"{SIX} ({kind})"]["GA °"] == pytest.approx(alone["GA °"])


def test_the_sweep_refuses_what_the_data_can_t_give(steps, tmp_path, cli):
    steps.save(tmp_path / "a.npz")
    with pytest.raises(NocamError, match="Table 6 compares real sensors"):
        sweep_sensors([tmp_path / "a.npz"], ["6"])
    assert "table 5" in cli("eval", "sweep", tmp_path / "a.npz", "--tables", "4", "--figure", tmp_path / "a.png")[2]


def test_a_report_is_not_written_over_a_folder(steps, tmp_path, cli):
    steps.save(tmp_path / "a.npz")
    for command in ("imu", "sweep", "radar"):
        status, _, said = cli("eval", command, tmp_path / "a.npz", "-o", tmp_path)
        assert status == 2 and "is a folder" in said


def test_names_stay_text_in_markdown():
    text = Report("T", "<b>", {"A": {"[x](y)|\nz": {"GA": 1.0}}}).markdown()
    assert r"\<b>" in text and r"| [x\](y)\| z |" in text
