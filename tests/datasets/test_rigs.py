"""Known motion is written on foreign rigs with SciPy, and must come back."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES, MOVING, PARENTS, joints
from nocam.errors import NocamError
from nocam.formats.datasets.corpus import read_clips
from nocam.formats.motion_inputs import read_motion

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock")
OURS = "pelvis spine1 spine2 spine3 neck head hip knee ankle foot collar shoulder elbow wrist"
PARTS = OURS.split()
STYLES = {
    "mixamo": ("mixamorig:{Side}{}",
               "Hips Spine Spine1 Spine2 Neck Head UpLeg Leg Foot ToeBase Shoulder Arm ForeArm Hand"),
    "unreal": ("{}_{s}",
               "pelvis spine_01 spine_02 spine_03 neck_01 head thigh calf foot ball clavicle upperarm lowerarm hand"),
    "biped": ("Bip01 {S} {}",
              "Pelvis Spine Spine1 Spine2 Neck Head Thigh Calf Foot Toe0 Clavicle UpperArm Forearm Hand"),
    "xsens": ("{Side}{}", "Hips Chest Chest2 Chest3 Neck Head Hip Knee Ankle Toe Collar Shoulder Elbow Wrist"),
    "nameless": ("bone{n}", OURS),
}  # fmt: skip


@pytest.fixture(scope="module")
def truth(walk):
    """Walking, then a squat; with elbows bent far enough to show their hinges."""
    motion = resample(walk, 15)
    rotations = motion.rotations.copy()
    rotations[:, joints("elbow")] = rot.multiply(rotations[:, joints("elbow")], rot.about(rot.Y, np.radians([-20, 20])))
    return Motion.from_rotations(motion.skeleton, motion.time, rotations, motion.positions[:, 0])


def turn(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True)


def rig_of(motion, style="mixamo", rest="t-pose", seed=0):
    """By name: parent, world rotations (None for an end site) and world positions."""
    pattern, parts = STYLES[style]
    names, rig, rng = [], {}, np.random.default_rng(seed)
    for joint, ours in enumerate(JOINT_NAMES[:22]):
        side, _, part = ours.rpartition("_")
        theirs = parts.split()[PARTS.index(part)]
        names.append(pattern.format(theirs, Side=side.title(), s=side[:1], S=side[:1].upper(), n=joint))
        world = Rotation.from_quat(motion.world_rotations[:, joint], scalar_first=True)
        out, place = {"left": 1, "right": -1, "": 0}[side], motion.positions[:, joint]
        tip = {"head": [0, 0.17, 0], "foot": [0, 0, 0.06], "wrist": [0.17 * out, 0, 0]}.get(part)
        axes = Rotation.identity()
        if rest in ("a-pose", "arms-down") and part in ("shoulder", "elbow", "wrist"):
            axes = turn("z", out * (45 if rest == "a-pose" else 90))
        elif rest == "a-pose" and part in ("hip", "knee", "ankle", "foot"):
            axes = turn("z", -out * 15)
        elif rest == "random":
            axes = Rotation.from_quat(rng.standard_normal(4))
        rig[names[-1]] = [names[PARENTS[joint]] if joint else None, world * axes, place]
        if tip:
            rig[f"{names[-1]} tip"] = [names[-1], None, place + world.apply(tip)]
    return rig


def write_bvh(path, rig, unit=0.01, world=None, orders=("ZXY",), six=False, fps=15):
    world, lines, columns = world or Rotation.identity(), ["HIERARCHY"], []

    def add(name):
        parent, own, place = rig[name]
        if parent is None:
            local, offsets = world * own, world.apply(place) / unit
        else:
            back = rig[parent][1].inv()
            local, offsets = own and back * own, back.apply(place - rig[parent][2]) / unit
        kind = "End Site" if own is None else f"{'JOINT' if parent else 'ROOT'} {name}"
        lines.extend([kind, "{", "OFFSET {:.7f} {:.7f} {:.7f}".format(*offsets[0])])
        if own is not None:
            order, moves = orders[len(lines) % len(orders)], six or parent is None
            lines.append(
                f"CHANNELS {'6 Xposition Yposition Zposition' if moves else 3} "
                + " ".join(f"{a}rotation" for a in order)
            )
            columns.extend([offsets] * moves + [local.as_euler(order, degrees=True)])
        for child in (child for child in rig if rig[child][0] == name):
            add(child)
        lines.append("}")

    add(next(name for name in rig if rig[name][0] is None))
    header = [*lines, "MOTION", f"Frames: {len(columns[0])}", f"Frame Time: {1 / fps:.6f}"]
    np.savetxt(path, np.hstack(columns), "%.5f", header="\n".join(header), comments="")
    return path


def assert_same(motion, truth, degrees=0.1, metres=0.001):
    assert motion.fps == pytest.approx(truth.fps)
    assert np.abs(motion.positions - truth.positions)[:, :22].max() < metres
    assert np.degrees(rot.angle(rot.between(motion.world_rotations, truth.world_rotations)))[:, MOVING].max() < degrees


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("rest", ["t-pose", "a-pose", "arms-down"])
def test_any_names_and_standing_rest_pose(truth, tmp_path, style, rest):
    assert_same(read_motion(write_bvh(tmp_path / "a.bvh", rig_of(truth, style, rest))), truth)


@pytest.mark.parametrize("seed", range(4))
def test_a_rest_pose_that_means_nothing(truth, tmp_path, seed):
    motion = read_motion(write_bvh(tmp_path / "a.bvh", rig_of(truth, "unreal", "random", seed), six=True))
    assert_same(motion, truth, degrees=6)


@pytest.mark.parametrize(("unit", "up"), [(1, 0), (0.001, 90), (0.0254, 90), (0.0254 / 0.45, 0), (0.1, -90)])
def test_units_up_axes_and_rotation_orders(truth, tmp_path, unit, up):
    path = write_bvh(tmp_path / "a.bvh", rig_of(truth), unit, turn("x", up), ("XYZ", "ZYX", "YXZ", "YZX", "XZY"))
    assert_same(read_motion(path), truth)


def test_an_unknown_unit_gives_the_default_height(truth, tmp_path):
    motion = read_motion(write_bvh(tmp_path / "a.bvh", rig_of(truth), unit=0.04))
    assert motion.skeleton.height == pytest.approx(1.7) and "no known unit" in motion.notes[0]


def test_someone_lying_is_not_stood_up(truth, tmp_path):
    rotations = truth.rotations[:10].copy()
    rotations[:, 0] = rot.about(rot.X, -np.pi / 2)
    lying = Motion.from_rotations(truth.skeleton, truth.time[:10], rotations, np.tile([0, 0.1, 2], (10, 1)))
    assert_same(read_motion(write_bvh(tmp_path / "a.bvh", rig_of(lying))), lying)


def test_extra_joints_are_passed_over(truth, tmp_path):
    rig = rig_of(truth, "unreal")
    still, origin = Rotation.identity(len(truth)), np.zeros((len(truth), 3))
    rig["root"], rig["pelvis_"][0] = [None, still, origin], "root"
    rig["ik_foot_l"] = ["root", still, origin + 2]
    rig["tail"] = ["pelvis_", rig["pelvis_"][1], rig["pelvis_"][2] + rig["pelvis_"][1].apply([0, 0, -1.2])]
    for near, far in (("thigh_l", "calf_l"), ("lowerarm_r", "hand_r"), ("spine_02_", "spine_03_")):
        rig[f"{near}twist"] = [near, rig[near][1], 0.2 * rig[near][2] + 0.8 * rig[far][2]]
        rig[far][0] = f"{near}twist"
    assert_same(read_motion(write_bvh(tmp_path / "a.bvh", rig, six=True)), truth)


def test_missing_joints_are_filled_in(truth, tmp_path):
    rig = rig_of(truth, "xsens")
    for name in ("Chest", "Neck", "LeftCollar", "RightCollar"):  # none of which move much
        parent = rig.pop(name)[0]
        rig = {child: [parent if above == name else above, *rest] for child, (above, *rest) in rig.items()}
    motion = read_motion(write_bvh(tmp_path / "a.bvh", rig))
    kept = joints("hip", "knee", "ankle", "spine3", "shoulder", "elbow", "wrist", "head")
    assert np.abs(motion.positions - truth.positions)[:, kept].max() < 0.04


def test_a_left_handed_world_is_mirrored_back(truth, tmp_path):
    rig = rig_of(truth)
    for joint in rig.values():
        joint[1:] = joint[1] and Rotation.from_quat(joint[1].as_quat() * [1, -1, -1, 1]), joint[2] * [-1, 1, 1]
    assert_same(read_motion(write_bvh(tmp_path / "a.bvh", rig)), truth)


def test_an_added_t_pose_is_left_out(truth, tmp_path):
    rotations = truth.rotations.copy()
    rotations[0] = rot.IDENTITY
    posed = Motion.from_rotations(truth.skeleton, truth.time, rotations, truth.positions[:, 0])
    assert_same(read_motion(write_bvh(tmp_path / "a.bvh", rig_of(posed))), truth.cut(slice(1, None)))


@pytest.mark.parametrize("frames", [1, 2])
def test_a_single_pose_is_a_motion(truth, tmp_path, frames):
    part = truth.cut(slice(60, 60 + frames))
    motion = read_motion(write_bvh(tmp_path / "a.bvh", rig_of(part)))
    np.testing.assert_allclose(motion.positions[:, :22], part.positions[:, :22], atol=1e-3)


def test_our_own_bvh_comes_back(truth, tmp_path):
    truth.save(tmp_path / "a.bvh")
    motion = read_motion(tmp_path / "a.bvh")
    assert_same(motion, truth, degrees=0.01, metres=1e-4)
    np.testing.assert_allclose(motion.skeleton.offsets, truth.skeleton.offsets, atol=1e-5)


def test_the_spelling_of_a_bvh_file_is_free(truth, tmp_path):
    path = write_bvh(tmp_path / "a.BVH", rig_of(truth))
    text = re.sub(r"\n\{\n(OFFSET.*)\n", r" { \1 ", path.read_text()).lower().replace(" ", " \t")
    path.write_bytes(b"\xef\xbb\xbfMade by hand\r\n" + text.replace("\n", "\r\n\r\n").encode())
    assert_same(read_motion(path), truth)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"Frames: \d+", "Frames: 999", "declares 999 frames and holds 181"),
        (r"Time: .*", "Time: 0", "frame time is 0"),
        (r" \S+\n$", "\n", r"line \d+: there are 68 values. Expected 69"),
        (r"\S+\n$", "nan\n", '"nan" is not a usable number'),
        (r"\S+\n$", "1,5\n", '"1,5" is not a usable number'),
        (r"\}\nMOTION", "MOTION", "Check the braces"),
        (r"MOTION[\s\S]*", "", "no MOTION section"),
        (r"MOTION", "ROOT other", "second skeleton"),
        (r"CHANNELS 3", "CHANNELS 4", "that many channels"),
        (r"OFFSET .*", "OFFSET 0 0 0", "no two legs and two arms"),
        (r"HIERARCHY[\s\S]*", "ROOT a\n{\n" + "JOINT b\n{\n" * 2000, "more than 1000 joints"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_bvh_files_are_explained(truth, tmp_path, old, new, message):
    path = write_bvh(tmp_path / "a.bvh", rig_of(truth))
    path.write_text(re.sub(old, new, path.read_text()))
    with pytest.raises(NocamError, match=message):
        read_motion(path)


def bone(name, direction, length, axis, *more):
    direction, axis = (" ".join(map(str, values)) for values in (direction, axis))
    lines = f"name {name}", f"direction {direction}", f"length {length}", f"axis {axis} XYZ", *more
    return "\n".join(["begin", *lines, "end"])


def write_acclaim(folder, rig, name="VICON", header=":DEGREES"):
    """Every joint is a bone of no length with axes of its own, at the end of a bone that does not move."""
    rng, bones, tree, rows, unit = np.random.default_rng(1), [], [], [], 0.0254 / 0.45
    names = {joint: "root" if rig[joint][0] is None else joint.replace(" ", "_") for joint in rig}
    for joint, (parent, own, place) in rig.items():
        if parent is None:
            rows.append(("root", np.hstack([place / unit, own.as_euler("xyz", degrees=True)])))
            continue
        back, me = rig[parent][1].inv(), names[joint]
        offset = back.apply(place - rig[parent][2])[0] / unit
        bones.append(bone(f"to{len(bones)}", offset, np.linalg.norm(offset), [0, 0, 0]))
        tree.append(f"{names[parent]} to{len(bones) - 1}")
        if own is not None:
            axes = Rotation.from_euler("xyz", angles := rng.uniform(-90, 90, 3), degrees=True)
            tree.append(f"to{len(bones) - 1} {me}")
            bones.append(bone(me, [1, 0, 0], 0, angles, "dof rx ry rz", "limits (-inf inf)", "(0 1)", "(0 1)"))
            rows.append((me, (axes.inv() * back * own * axes).as_euler("xyz", degrees=True)))
    root = ":root\norder TX TY TZ RX RY RZ\naxis XYZ\nposition 0 0 0\norientation 0 0 0"
    asf = [
        "# a comment",
        f":name {name}",
        ":units\nlength 0.45\nangle deg",
        root,
        ":bonedata",
        *bones,
        ":hierarchy",
        "begin",
        *tree,
        "end",
    ]
    (folder / "07.asf").write_text("\n".join(asf))
    (folder / "0.asf").write_text("someone else's")
    frames = (
        f"{t + 1}\n" + "".join(f"{bone} {' '.join(map(str, v[t]))}\n" for bone, v in rows) for t in range(len(place))
    )
    (folder / "07_01.amc").write_text(f":FULLY-SPECIFIED\n{header}\n" + "".join(frames))
    return folder / "07_01.amc"


def test_acclaim_files_come_back(truth, tmp_path):
    motion = read_motion(write_acclaim(tmp_path, rig_of(truth, "xsens", "a-pose")), rate=15)
    limbs = joints("pelvis", "hip", "knee", "ankle", "spine3", "head", "collar", "shoulder", "elbow")
    assert np.abs(motion.positions - truth.positions)[:, limbs].max() < 0.005
    assert np.degrees(rot.angle(rot.between(motion.world_rotations, truth.world_rotations)))[:, limbs].max() < 0.1


def test_an_amc_file_s_rate_is_stated_known_or_asked_for(truth, tmp_path):
    rig = rig_of(truth.cut(slice(20)), "xsens")
    assert read_motion(write_acclaim(tmp_path, rig, header=":SAMPLES-PER-SECOND 50")).fps == pytest.approx(50)
    assert "120 Hz, the CMU database's rate" in read_motion(write_acclaim(tmp_path, rig)).notes[1]
    with pytest.raises(NocamError, match="--rate"):
        read_motion(write_acclaim(tmp_path, rig, name="mine"))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("07_01.amc", r"\n3\n", "\n4\n", "frame 4 follows frame 2"),
        ("07_01.amc", r"Head .*\n", "", "head is in 19 of 20 frames"),
        ("07_01.amc", r"Head ", "Tail ", 'moves "tail"'),
        ("07_01.amc", r"Head \S+", "Head", r"line \d+: there are 2 values"),
        ("07.asf", r"end$", "Head root\nend", "no tree"),
        ("07.asf", r"length 0\n", "", "lacks its direction or length"),
    ],
)
def test_broken_acclaim_files_are_explained(truth, tmp_path, file, old, new, message):
    amc = write_acclaim(tmp_path, rig_of(truth.cut(slice(20)), "xsens"))
    (tmp_path / file).write_text(re.sub(old, new, (tmp_path / file).read_text(), count=1))
    with pytest.raises(NocamError, match=message):
        read_motion(amc)


def test_every_real_dialect_gives_a_person_on_the_floor(data):
    folder = data / "samples" / "motion"
    paths = [*folder.rglob("*.bvh"), *folder.glob("*.amc")]
    assert len(paths) >= 8
    for path in paths:
        motion = read_motion(path)
        rest = motion.skeleton.chains @ motion.skeleton.offsets
        knees = np.degrees(rot.to_rotvec(motion.rotations[:, joints("knee")]))
        assert 1.55 < motion.skeleton.height < 1.95, path
        assert abs(np.median(motion.skeleton.lowest(motion.positions))) < 0.08, path
        assert np.median(rot.rotate(motion.world_rotations[:, joints("pelvis", "spine3")], rot.Y)[..., 1]) > 0.9, path
        assert (rest[joints("wrist"), 0] * [1, -1] > 0.55).all() and (
            rest[joints("foot"), 2] > rest[joints("ankle"), 2]
        ).all(), path
        assert knees[..., 0].min() > -12 and np.abs(knees[..., 2]).mean() < 6, path


@pytest.mark.parametrize(
    ("name", "corpus", "subject"), [("cmu_16_15.amc", "test", "cmu_16"), ("cmu_16_15.bvh", "test", "cmu_16")]
)
def test_real_takes_agree_with_the_corpus(data, name, corpus, subject):
    clips = read_clips([data / "mocap" / f"{corpus}.npz"], [subject])
    truth = next(clip.motion for clip in clips if clip.name.endswith("16_15"))
    motion = resample(read_motion(data / "samples" / "motion" / name), 60).cut(slice(len(truth)))
    apart = np.degrees(rot.angle(rot.between(motion.world_rotations, truth.world_rotations)))
    assert np.median(apart[:, joints("pelvis", "hip", "knee", "ankle", "spine3", "head", "shoulder")], 0).max() < 6
    assert np.median(np.linalg.norm(motion.positions - truth.positions, axis=-1), 0).max() < 0.03
