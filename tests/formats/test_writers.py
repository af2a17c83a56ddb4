"""Each export is read back by a library that shares no code with nocam."""

import csv
import json
import re
from dataclasses import replace

import c3d
import ezc3d
import numpy as np
import pygltflib
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from nocam import SITES, NocamError, load_motion
from nocam.body.editing import standing
from nocam.body.skeleton import JOINT_NAMES, PARENTS, joints
from nocam.formats.motion.decimals import decimal_rows

ABSENT = slice(100, 110)
ENDINGS = (".npz", ".bvh", ".glb", ".gltf", ".smpl.npz", ".trc", ".c3d", ".csv")


@pytest.fixture(scope="module")
def motion(walk):
    """240 frames from 30 Hz on a late clock. The shank's sensor drops out, then both do, then the person leaves."""
    part = walk.cut(slice(0, 480, 2))
    sensors, present = np.zeros((240, 13), bool), np.ones(240, bool)
    sensors[:, [SITES.index("pelvis"), SITES.index("left_shank")]] = True
    sensors[20:30, SITES.index("left_shank")] = sensors[50:55] = present[ABSENT] = False
    return replace(part, time=part.time + 1000, sensors=sensors, present=present, contacts=np.full((240, 4), 0.25))


def held(values):
    values = values.copy()
    values[ABSENT] = values[ABSENT.start - 1]
    return values


def gaps(values):
    values = values.astype(float)
    values[ABSENT] = np.nan
    return values


@pytest.mark.filterwarnings("ignore:Importing PyGLM")
def test_bvh_in_bvhio_with_mixamo_names(motion, tmp_path):
    import bvhio

    motion.save(tmp_path / "walk.bvh", bone_names="mixamo")
    root = bvhio.readAsHierarchy(str(tmp_path / "walk.bvh"))
    bones = {joint.Name.removeprefix("mixamorig:"): joint for joint, _, _ in root.layout()}
    ours = {"Hips": "pelvis", "LeftLeg": "left_knee", "RightFoot": "right_ankle", "LeftToeBase": "left_foot",
            "Spine2": "spine3", "LeftArm": "left_shoulder", "RightHand": "right_wrist", "Head": "head"}  # fmt: skip
    for frame in (0, 105, 200):
        root.loadPose(frame)
        found = [list(bones[name].PositionWorld) for name in ours]
        assert_allclose(found, 100 * held(motion.positions)[frame, joints(*ours.values())], atol=0.05)
    assert len(bones) == 24


def read_gltf(path):
    document = pygltflib.GLTF2().load(path)
    data = document.get_data_from_buffer_uri(document.buffers[0].uri)

    def array(index):
        accessor = document.accessors[index]
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor.type]
        kind = {pygltflib.FLOAT: "<f4", pygltflib.UNSIGNED_SHORT: "<u2"}[accessor.componentType]
        start = document.bufferViews[accessor.bufferView].byteOffset
        return np.frombuffer(data, kind, accessor.count * width, start).reshape(-1, width)

    return document, array


def play_gltf(document, array, frame):
    """Joint positions and skinned vertices, as the glTF specification defines them. Frame None is the rest pose."""
    animation, skin, matrices = document.animations[0], document.skins[0], {}
    keys = {
        (channel.target.node, channel.target.path): array(animation.samplers[channel.sampler].output)[frame]
        for channel in (animation.channels if frame is not None else [])
    }

    def visit(index, above):
        local, node = np.eye(4), document.nodes[index]
        turn = Rotation.from_quat(keys.get((index, "rotation"), [0, 0, 0, 1])).as_matrix()
        local[:3, :3] = turn * keys.get((index, "scale"), 1)
        local[:3, 3] = keys.get((index, "translation"), node.translation or 0)
        matrices[index] = above @ local
        for child in node.children:
            visit(child, matrices[index])

    for index in document.scenes[0].nodes:
        visit(index, np.eye(4))
    world = np.array([matrices[joint] for joint in skin.joints])
    bones = world @ array(skin.inverseBindMatrices).reshape(-1, 4, 4).swapaxes(1, 2)
    mesh = document.meshes[0].primitives[0].attributes
    blended = np.einsum("vk,vkij->vij", array(mesh.WEIGHTS_0), bones[array(mesh.JOINTS_0)])
    return world[:, :3, 3], np.einsum("vij,vj->vi", blended[:, :3, :3], array(mesh.POSITION)) + blended[:, :3, 3]


@pytest.mark.parametrize("name", ["walk.glb", "walk.GLTF"])
def test_gltf_in_pygltflib(motion, tmp_path, name):
    motion.save(tmp_path / name)
    document, array = read_gltf(tmp_path / name)
    assert [document.nodes[joint].name for joint in document.skins[0].joints] == list(JOINT_NAMES)
    assert_allclose(array(document.animations[0].samplers[0].input)[:, 0], np.arange(240) / 30, atol=1e-5)
    rest = play_gltf(document, array, None)[1]
    assert (rest[:, 1].min(), rest[:, 1].max(), rest[:, 0].max()) == pytest.approx((0, 1.75, 0.9), abs=0.01)
    for frame in (0, 77, 239):
        positions, vertices = play_gltf(document, array, frame)
        assert_allclose(positions, motion.positions[frame], atol=1e-4)
        assert np.linalg.norm(vertices[:, None] - positions, axis=-1).min(1).max() < 0.25
        assert vertices[:, 1].min() == pytest.approx(0, abs=0.03)
    assert np.ptp(play_gltf(document, array, 105)[1], axis=0).max() < 0.001
    described = next(node.extras for node in document.nodes if node.extras)["nocam_sources"]
    assert described["joints"]["left_knee"]["filled"] == [[20, 29], [50, 54]]


def test_smpl_parameters_stand_up_along_z(motion, tmp_path, cli):
    motion.save(tmp_path / "walk.smpl.npz")
    stored = np.load(tmp_path / "walk.smpl.npz", allow_pickle=False)
    assert [stored[name].shape for name in ("poses", "betas", "dmpls")] == [(240, 156), (16,), (240, 8)]
    assert (stored["gender"], stored["mocap_framerate"]) == ("neutral", 30)
    turns, places = [Rotation.from_rotvec(stored["poses"][:, :3])], [stored["trans"]]
    for joint, parent in enumerate(PARENTS[1:22], 1):
        places.append(places[parent] + turns[parent].apply(motion.skeleton.offsets[joint]))
        turns.append(turns[parent] * Rotation.from_rotvec(stored["poses"][:, 3 * joint : 3 * joint + 3]))
    assert_allclose(np.stack(places, 1), held(motion.positions)[:, :22, [0, 2, 1]] * [1, -1, 1], atol=1e-4)
    assert stored["source_names"][stored["sources"][[0, 25, 105], 4]].tolist() == ["measured", "filled", "absent"]
    assert cli("convert", tmp_path / "walk.smpl.npz", tmp_path / "back.npz")[0] == 0
    assert_allclose(load_motion(tmp_path / "back.npz").positions, held(motion.positions), atol=0.02)


def test_trc_in_opensim(motion, tmp_path):
    opensim = pytest.importorskip("opensim")
    opensim.Logger.removeFileSink()
    motion.save(tmp_path / "my walk.trc")
    table = opensim.TimeSeriesTableVec3(str(tmp_path / "my walk.trc"))
    assert table.getColumnLabels() == JOINT_NAMES and table.getTableMetaDataAsString("Units") == "mm"
    assert_allclose(table.getIndependentColumn(), motion.time, atol=1e-6)
    flat = table.flatten()  # its matrix lives only as long as it does
    markers = flat.getMatrix().to_numpy().reshape(-1, 24, 3)
    assert_allclose(markers, 1000 * gaps(motion.positions)[..., ::-1] * [1, 1, -1], atol=0.01)


def test_c3d_in_ezc3d(motion, tmp_path):
    motion.save(tmp_path / "walk.c3d")
    stored = ezc3d.c3d(str(tmp_path / "walk.c3d"))
    point = {name: entry.get("value") for name, entry in stored["parameters"]["POINT"].items()}
    assert (point["LABELS"], point["UNITS"], point["RATE"][0]) == (list(JOINT_NAMES), ["mm"], 30)
    assert_allclose(stored["data"]["points"][:3].T, 1000 * gaps(motion.positions)[..., [2, 0, 1]], atol=0.01)


@pytest.mark.filterwarnings("ignore:No analog data")
def test_c3d_counts_more_frames_than_its_header_can(walk, tmp_path):
    still = standing(walk.skeleton, 0, 1)
    repeated = {name: np.broadcast_to(array, (70_000, *array.shape[1:])) for name, array in still.per_frame().items()}
    replace(still, **repeated | {"time": np.arange(70_000) / 100}).save(tmp_path / "long.c3d")
    with (tmp_path / "long.c3d").open("rb") as file:
        reader = c3d.Reader(file)
        assert (reader.frame_count, reader.point_rate) == (70_000, 100)
        assert_allclose(next(reader.read_frames())[1][:, 2], 1000 * still.positions[0, :, 1], atol=0.01)


def test_csv_in_the_standard_library(motion, tmp_path):
    motion.save(tmp_path / "walk.csv")
    rows = list(csv.DictReader((tmp_path / "walk.csv").read_text().splitlines()))
    table = {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}
    assert_allclose(table["time"], motion.time, atol=1e-6)
    assert_array_equal(table["present"], motion.present)
    positions = np.stack([table[f"{name}_{axis}_m"] for name in JOINT_NAMES for axis in "xyz"], 1).reshape(-1, 24, 3)
    assert_allclose(positions, gaps(motion.positions), atol=1e-4)
    thigh, shank = np.diff(positions[:, joints("right_hip", "right_knee", "right_ankle")], axis=1).swapaxes(0, 1)
    bend = np.arctan2(np.linalg.norm(np.cross(thigh, shank), axis=-1), (thigh * shank).sum(-1))
    assert_allclose(table["right_knee_flexion_deg"], np.degrees(bend), atol=0.05)
    assert table["pelvis_heading_deg"][-1] > 100 and table["left_toe_contact"][0] == 0.25


@pytest.mark.parametrize("decimals", [0, 2, 6])
def test_numbers_are_written_as_python_writes_them(rng, decimals):
    for scale in (0.001, 1, 25, 1e3, 1e9):
        values = np.round(rng.normal(size=(20, 5)) * scale, decimals) + 0.0
        values[3, 0] = values[4, -1] = np.nan
        expected = "".join(";".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in values)
        assert decimal_rows([(values, decimals)], ";").decode() == expected.replace("nan", "")


@pytest.mark.parametrize("ending", [".bvh", ".trc", ".c3d", ".csv"])
def test_the_side_file_says_what_each_joint_rests_on(motion, tmp_path, ending):
    motion.save(tmp_path / f"walk{ending}")
    found = json.loads((tmp_path / f"walk{ending}.sources.json").read_text())["joints"]
    assert found["left_knee"] == {
        "measured": [[0, 19], [30, 49], [55, 99], [110, 239]], "filled": [[20, 29], [50, 54]], "absent": [[100, 109]],
    }  # fmt: skip
    assert found["head"] == {"inferred": [[0, 49], [55, 99], [110, 239]], "filled": [[50, 54]], "absent": [[100, 109]]}


def test_radar_and_foreign_motions_claim_no_measurement(walk, tmp_path):
    foreign = walk.cut(slice(4))
    radar = replace(foreign, points=np.ones((3, 5)), point_frames=np.array([0, 1, 3]))
    for given, expected in (
        (foreign, {"unknown": [[0, 3]]}),
        (radar, {"inferred": [[0, 1], [3, 3]], "filled": [[2, 2]]}),
    ):
        given.save(tmp_path / "out.bvh")
        assert json.loads((tmp_path / "out.bvh.sources.json").read_text())["joints"]["pelvis"] == expected


def test_someone_elses_file_is_never_the_side_file(motion, tmp_path):
    (tmp_path / "walk.bvh.sources.json").write_text('{"mine": 1}')
    with pytest.raises(NocamError, match="nocam did not write it"):
        motion.save(tmp_path / "walk.bvh")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']


@pytest.mark.parametrize("ending", ENDINGS)
def test_one_frame_with_nobody_in_it_can_be_written(motion, tmp_path, ending):
    motion.cut(slice(105, 106)).save(tmp_path / f"one{ending}")
    written = (tmp_path / f"one{ending}").read_bytes()
    assert written and not re.search(rb"(?i)[\s,:\[]nan\b", written)


def test_convert_applies_its_options(cli, motion, tmp_path):
    motion.save(tmp_path / "in.npz")
    assert cli("convert", tmp_path / "in.npz", tmp_path / "out.npz", "--height", 1.5, "--fps", 15, "--in-place")[0] == 0
    result = load_motion(tmp_path / "out.npz")
    assert (result.skeleton.height, result.fps) == pytest.approx((1.5, 15))
    assert not result.positions[:, 0, ::2].any()
    assert cli("convert", tmp_path / "in.npz", tmp_path / "out.glb", "--bone-names", "mixamo")[0] == 0
    assert read_gltf(tmp_path / "out.glb")[0].nodes[0].name == "mixamorig:Hips"


def test_convert_goes_to_opensim_coordinates_and_back(cli, data, walk, tmp_path):
    model = next(path for path in sorted((data / "opensim").rglob("*.osim")) if "Lai" in path.name)
    walk.cut(slice(120, 180)).save(tmp_path / "in.npz")
    assert cli("convert", tmp_path / "in.npz", tmp_path / "out.mot", "--osim", model)[0] == 0
    assert cli("convert", tmp_path / "out.mot", tmp_path / "back.npz", "--osim", model)[0] == 0
    knee = np.degrees(load_motion(tmp_path / "back.npz").coordinates["knee_angle_r"])
    expected = Rotation.from_quat(walk.rotations[120:180, joints("right_knee")[0]], scalar_first=True).magnitude()
    assert_allclose(knee, np.degrees(expected), atol=8)


@pytest.mark.parametrize(
    ("output", "options", "words"),
    [
        ("out.fbx", [], ".smpl.npz"),
        ("out.bvh", ["--bone-names", "maximo"], 'Did you mean "mixamo"'),
        ("out.trc", ["--bone-names", "mixamo"], "fixed names"),
        ("out.mot", [], "--osim"),
        ("in.npz", [], "one of the inputs"),
    ],
)
def test_convert_refuses(cli, motion, tmp_path, output, options, words):
    motion.save(tmp_path / "in.npz")
    status, _, said = cli("convert", tmp_path / "in.npz", tmp_path / output, *options)
    assert status == 2 and words in said and len(list(tmp_path.iterdir())) == 1
