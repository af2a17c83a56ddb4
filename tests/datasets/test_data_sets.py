import os
import sys
import types

import numpy as np
import pytest
from scipy.sparse import csc_matrix

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.skeleton import joints
from nocam.errors import NocamError, NocamWarning
from nocam.formats.datasets.body_model import load_body_model
from nocam.formats.datasets.corpus import motion_files, read_clips
from nocam.formats.datasets.imu_datasets import off_bone
from nocam.formats.datasets.plain_pickle import load_plain
from nocam.formats.motion_inputs import read_clip, read_motion
from nocam.imu.sites import SITES, SIX_SITES


def degrees_apart(motion, truth):
    return np.degrees(rot.angle(rot.between(motion.rotations, truth.rotations[: len(motion)]))).max()


def travel(motion):
    return motion.positions[:, 0] - motion.positions[0, 0]


@pytest.mark.parametrize("width", [72, 156, 165])
def test_amass_comes_upright_and_on_the_floor(make, walk, tmp_path, width):
    motion = read_motion(make.amass(tmp_path / "a_poses.npz", walk, width))
    assert degrees_apart(motion, walk) < 0.01 and motion.fps == pytest.approx(60)
    np.testing.assert_allclose(travel(motion), travel(walk), atol=1e-5)
    assert abs(np.median(motion.skeleton.lowest(motion.positions))) < 0.02


def test_the_smpl_x_release_is_read_past_its_pickled_objects(make, steps, tmp_path):
    extras = {"mocap_framerate": None, "mocap_frame_rate": 120.0, "markers_latent_vids": np.array({"LASI": 1})}
    assert read_motion(make.amass(tmp_path / "a_stageii.npz", steps, 165, **extras)).fps == pytest.approx(120)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mocap_framerate": None}, "--rate"),
        ({"trans": np.zeros((3, 3))}, r"trans has the shape \(3, 3\)"),
        ({"poses": np.full((240, 156), np.nan)}, "poses is not a usable number in row 0"),
        ({"poses": np.array([{}])}, "plain arrays"),
    ],
)
def test_broken_amass_files_are_explained(make, steps, tmp_path, changes, message):
    with pytest.raises(NocamError, match=message):
        read_motion(make.amass(tmp_path / "a.npz", steps, **changes))


def test_a_body_model_gives_each_shape_its_joints(make, steps, smpl, tmp_path):
    model = load_body_model(smpl)
    clip = read_clip(make.amass(tmp_path / "a.npz", steps), body_model=model)
    np.testing.assert_allclose(
        clip.motion.positions - clip.motion.positions[0, 0], steps.positions - steps.positions[0, 0], atol=1e-4
    )
    taller = read_clip(make.amass(tmp_path / "b.npz", steps, betas=np.eye(16)[0]), body_model=model)
    assert taller.motion.skeleton.height == pytest.approx(1.75 * 1.1)


def test_smpl_s_own_pickle_needs_no_chumpy(make, tmp_path, monkeypatch):
    arrays = make.smpl_arrays()
    wrapper = type("Ch", (), {"__module__": "chumpy.ch"})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", types.ModuleType("chumpy"))
        patch.setitem(sys.modules, "chumpy.ch", types.SimpleNamespace(Ch=wrapper))
        shapes = wrapper()
        vars(shapes).update(x=arrays["shapedirs"], _dirty_vars=set(), _itr=None)
        content = arrays | {"shapedirs": shapes, "J_regressor": csc_matrix(arrays["J_regressor"]), "bs_style": "lbs"}
        paths = [make.dump(tmp_path / f"{protocol}.pkl", content, protocol) for protocol in (0, 2)]
    for path in paths:
        assert load_body_model(path).body(np.ones(1)).skeleton.height == pytest.approx(1.75 * 1.1)


def test_a_file_that_is_no_body_model_is_refused(make, steps, tmp_path):
    with pytest.raises(NocamError, match="not a body model"):
        load_body_model(make.amass(tmp_path / "a.npz", steps))


def test_dip_imu_has_all_our_sites_and_no_path(make, steps, tmp_path):
    clip = read_clip(make.dip(tmp_path / "s_03" / "01.pkl", steps))
    assert (clip.name, clip.subject, clip.travels) == ("s_03/01", "s_03", False)
    assert degrees_apart(clip.motion, steps) < 0.01 and np.nanmax(off_bone(clip.sensors, clip.motion)) < 0.01
    assert np.argwhere(~clip.sensors.measured).tolist() == [
        [frame, SITES.index("left_wrist")] for frame in (40, 41, 42)
    ]


@pytest.mark.parametrize("vicon", [True, False])
def test_totalcapture_takes_its_path_from_vicon(make, steps, tmp_path, vicon):
    clip = read_clip(make.totalcapture(tmp_path, "s1_walking2", steps, vicon))
    assert (clip.subject, clip.travels, len(clip.motion)) == ("s1", vicon, len(steps) - 1)
    assert {*np.array(SITES)[clip.sensors.measured.all(0)]} == {*SIX_SITES}
    assert np.nanmax(off_bone(clip.sensors, clip.motion)) < 0.01
    np.testing.assert_allclose(travel(clip.motion)[:, ::2], vicon * travel(steps)[:-1, ::2], atol=1e-4)


def test_trials_as_transpose_prepares_them(make, steps, tmp_path):
    torch = pytest.importorskip("torch")
    ori, acc = map(torch.tensor, make.six(steps))
    pose, tran = torch.tensor(make.poses(steps)).float(), torch.tensor(steps.positions[:, 0].copy())
    cut = slice(6, -6)  # views of one storage
    trials = {"acc": [acc, acc[cut]], "ori": [ori, ori[cut]], "pose": [pose, pose[cut]], "tran": [0 * tran, tran[cut]]}
    torch.save(trials, tmp_path / "test.pt")
    first, second = read_clips([tmp_path / "test.pt"])
    assert (first.name, first.travels, second.name, second.travels) == ("test/0", False, "test/1", True)
    assert degrees_apart(second.motion, steps.cut(cut)) < 0.01
    np.testing.assert_allclose(second.sensors.acceleration[:, 0], acc[cut, 5], atol=1e-4)
    with pytest.raises(NocamError, match="several motions"):
        read_motion(tmp_path / "test.pt")


def test_sensors_are_held_to_their_bones(make, steps, tmp_path):
    ori, acc = make.six(steps)

    def read(ori, acc):
        np.savez(tmp_path / "trial.npz", ori=ori, acc=acc, pose=make.poses(steps))
        return read_clip(tmp_path / "trial.npz")

    with pytest.raises(NocamError, match="sensors' order"):
        read(ori[:, [2, 3, 0, 1, 4, 5]], acc)
    with pytest.raises(NocamError, match="gravity"):
        read(ori, acc + 9.81 * rot.Y)
    with pytest.warns(NocamWarning, match="left out head"):
        assert not read(ori[:, [0, 1, 2, 3, 0, 5]], acc).sensors.measured[:, SITES.index("head")].any()


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_pickles_of_plain_arrays_load_as_they_were(make, rng, tmp_path, protocol):
    content = {
        "columns": np.asfortranarray(rng.random((3, 4))), "swapped": np.arange(5, dtype=">i4"), "text": np.array(["a"]),
        "rate": np.float32(60), "list": [np.ones(2, bool), np.zeros(2, bool)], "empty": np.zeros((0, 3)),
    }  # fmt: skip
    np.testing.assert_equal(load_plain(make.dump(tmp_path / "a.pkl", content, protocol)), content)


def test_a_pickle_runs_no_code(make, tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(NocamError, match=r"mkdir, and loading that could run code"):
        read_motion(make.dump(tmp_path / "a.pkl", {"gt": Folder()}))
    assert not (tmp_path / "made").exists()


def test_damaged_pickles_get_a_message(make, steps, tmp_path, rng):
    whole = make.dip(tmp_path / "a.pkl", steps.cut(slice(3))).read_bytes()
    for end in rng.integers(len(whole), size=20):
        (tmp_path / "a.pkl").write_bytes(whole[:end])
        with pytest.raises(NocamError, match="not a whole pickle"):
            read_motion(tmp_path / "a.pkl")
    endless = []
    endless.append(endless)
    with pytest.raises(NocamError, match="nests deeper"):
        read_motion(make.dump(tmp_path / "a.pkl", endless))


def test_folders_give_their_motions_and_keep_test_data_out_of_training(make, steps, tmp_path):
    kept = [make.amass(tmp_path / "CMU/01/01_poses.npz", steps), make.dip(tmp_path / "DIP/s_08/01.pkl", steps)]
    tests = [make.dip(tmp_path / "DIP/s_09/01.pkl", steps), make.amass(tmp_path / "TotalCapture/s1/rom1.npz", steps)]
    np.savez(tmp_path / "CMU/01/shape.npz", betas=np.zeros(16))
    (tmp_path / "CMU/again").symlink_to(tmp_path)
    assert motion_files([tmp_path]) == kept + tests
    with pytest.warns(NocamWarning, match="Left out 2 files of test data"):
        assert motion_files([tmp_path], training=True) == kept
    assert motion_files(tests, training=True) == tests
    assert [clip.name for clip in read_clips([tmp_path], ["s_09", "01"])] == ["01/01_poses", "s_09/01"]


def test_simulate_takes_amass_and_puts_sensors_on_the_body_model(make, steps, smpl, tmp_path, cli):
    path = make.amass(tmp_path / "a.npz", resample(steps, 30), height=1.75)
    tables = []
    for options in ([], ["--body-model", smpl]):
        assert (
            cli("simulate", "imu", path, "-o", tmp_path / "a.csv", "--calibrated", "--sites", "left_shank", *options)[0]
            == 0
        )
        tables.append(np.genfromtxt(tmp_path / "a.csv", delimiter=",", skip_header=1))
    # The vertex nearest the shank's usual place lies 5 cm before the middle of the bone.
    knee, ankle = joints("left_knee", "left_ankle")
    motion = read_motion(path)
    vertex = motion.positions[:, [knee, ankle]].mean(1) + rot.rotate(motion.world_rotations[:, knee], 0.05 * rot.Z)
    np.testing.assert_allclose(tables[1][1:-1, 5:], np.diff(vertex, 2, 0) * 30**2, atol=0.02)
    assert np.abs(tables[0] - tables[1]).max() > 0.5
