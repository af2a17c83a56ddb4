"""Which of a rig's joints are ours: found from the tree's shape and its motion, with names as hints."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nocam.body import rotations as rot
from nocam.body.rig import Rig
from nocam.body.skeleton import JOINT_NAMES
from nocam.errors import NocamError

_NOT_BODY = re.compile(r"\b(ik|pole|target|tail|ponytail|hair|skirt|cape|wing|prop|weapon|sword|camera)\b")
_LONGEST_LIMB = 16  # joints, counted from the trunk, among which the three that matter are sought
_STILL = 0.02  # radians


@dataclass(frozen=True)
class _Limb:
    joints: tuple[str, str, str]
    hints: tuple[str, str, str]
    shares: tuple[float, float, float]
    """Of the way from the trunk to the tip: up to the first joint, then each of the two long bones."""


_LEG = _Limb(
    ("hip", "knee", "ankle"),
    ("thigh|femur|up(per)? ?leg", "knee|shin|calf|tibia|lo(w|wer)? ?leg", "ankle|foot|talus"),
    (0.11, 0.37, 0.37),
)
_ARM = _Limb(
    ("shoulder", "elbow", "wrist"),
    (r"up(per)? ?arm|humerus|shldr", "elbow|fore ?arm|lo(w|wer)? ?arm|radius|ulna", "wrist|hand"),
    (0.3, 0.29, 0.26),
)


@dataclass(frozen=True)
class JointMap:
    """By our joints' names. A joint that the rig lacks is left out."""

    at: dict[str, int]
    """The rig's joint that lies where ours does."""
    turns: dict[str, int]
    """The rig's joint that turns as ours does."""
    mirrored: bool
    """The side named left is on the body's right, as in a left-handed world."""


def map_joints(rig: Rig, source: str) -> JointMap:
    words = [_words(name) for name in rig.names]
    limbs = _longest_branches(rig, words, 4)
    if len(limbs) < 4:
        raise _not_a_person(source)
    pairings = [([limbs[0], limbs[i]], [limbs[j] for j in (1, 2, 3) if j != i]) for i in (1, 2, 3)]
    pairs = max(pairings, key=lambda pairs: sum(_shared(*pair) for pair in pairs))
    legs, arms = sorted(pairs, key=lambda pair: rig.reach[pair[0][_shared(*pair) - 1]])
    hips, chest = _shared(*legs), _shared(*arms)
    pelvis = legs[0][hips - 1]
    spine = [joint for joint in arms[0][:chest] if joint not in legs[0][:hips]]
    if spine and "neck" in words[spine[-1]]:  # 3ds Max hangs the arms from the neck
        spine.pop()
    leg_joints = [_limb(rig, words, leg[hips - 1 :], _LEG, source) for leg in legs]
    arm_joints = [_limb(rig, words, arm[chest - 1 :], _ARM, source) for arm in arms]

    at = {"pelvis": pelvis} | _spine(rig, spine)
    at |= _neck(rig, words, spine[-1] if spine else pelvis, {*arms[0][chest:], *arms[1][chest:], *legs[0], *legs[1]})
    turns = dict(at)
    leg_order, arm_order, mirrored = _sides(rig, words, legs, arms, leg_joints, arm_joints)
    for side, leg, arm in zip(("left_", "right_"), leg_order, arm_order, strict=True):
        for limb, found in ((_LEG, leg_joints[leg]), (_ARM, arm_joints[arm])):
            names = [side + name for name in limb.joints]
            at |= zip(names, found, strict=True)
            # Where a bone is split for twisting, its last part carries all the twist.
            turns |= zip(names, (rig.parents[found[1]], rig.parents[found[2]], found[2]), strict=True)
        (shoulder, elbow, wrist), (_, knee, ankle) = arm_joints[arm], leg_joints[leg]
        if collars := arms[arm][chest : arms[arm].index(shoulder)]:
            named = (joint for joint in collars if re.search("collar|clavicle|shoulder", words[joint]))
            at[side + "collar"] = turns[side + "collar"] = next(named, collars[0])
        if (hand := arms[arm][arms[arm].index(wrist) + 1 :]) and _only_twists(rig, elbow, wrist):
            turns[side + "elbow"], turns[side + "wrist"], at[side + "wrist"] = wrist, hand[0], hand[0]
        ball = rig.reach[ankle] + 0.31 * (shank := rig.reach[ankle] - rig.reach[knee])
        if toes := [joint for joint in legs[leg] if rig.reach[joint] > rig.reach[ankle] + 0.15 * shank]:
            toe = min(toes, key=lambda toe: abs(rig.reach[toe] - ball) * (1 if rig.names[toe] else 2))
            at[side + "foot"] = turns[side + "foot"] = toe
    if set(JOINT_NAMES) <= set(rig.names):
        at = turns = {name: rig.names.index(name) for name in JOINT_NAMES}
    return JointMap(at, turns, mirrored)


def _not_a_person(source: str) -> NocamError:
    return NocamError(f"{source}: the skeleton has no two legs and two arms of three joints each. Give a whole person.")


def _words(name: str) -> str:
    """The words of mixamorig:LeftUpLeg are "left up leg"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2])).lower()


def _shared(first: list[int], second: list[int]) -> int:
    return len(set(first) & set(second))


def _longest_branches(rig: Rig, words: list[str], count: int) -> list[list[int]]:
    """Paths from the root, each adding the most bone to those before it."""
    extra = np.zeros(len(words), bool)
    for joint, parent in enumerate(rig.parents[1:], 1):
        extra[joint] = extra[parent] or bool(_NOT_BODY.search(words[joint]))
    paths: list[list[int]] = []
    taken = {0}
    for _ in range(count):
        added = np.zeros(len(words))
        for joint, parent in enumerate(rig.parents[1:], 1):
            if joint not in taken and not extra[joint]:
                added[joint] = added[parent] + rig.reach[joint] - rig.reach[parent]
        if not added.any():
            break
        paths.append(rig.path(int(np.flatnonzero(added == added.max())[-1])))
        taken.update(paths[-1])
    return paths


def _limb(rig: Rig, words: list[str], path: list[int], limb: _Limb, source: str) -> tuple[int, ...]:
    """The three joints that have two rigid bones of the right lengths between them, and the right names if any do."""
    trunk, *path = path[:_LONGEST_LIMB]
    if len(path) < 3 or not (whole := rig.reach[path[-1]] - rig.reach[trunk]):
        raise _not_a_person(source)
    named = [next((joint for joint in path if re.search(hint, words[joint])), None) for hint in limb.hints]
    spans = {pair: np.linalg.norm(rig.bone(*pair), axis=-1) / whole for pair in combinations(path, 2)}
    lengths, slack = ({pair: float(of(span)) for pair, span in spans.items()} for of in (np.mean, np.std))

    def misfit(three: tuple[int, ...]) -> float:
        upper, lower = (three[0], three[1]), (three[1], three[2])
        shares = (rig.reach[three[0]] - rig.reach[trunk]) / whole, lengths[upper], lengths[lower]
        misnamed = sum(name not in (None, joint) for name, joint in zip(named, three, strict=True))
        return float(np.abs(np.subtract(shares, limb.shares)).sum()) + 30 * (slack[upper] + slack[lower]) + misnamed / 4

    # Of joints in one place, the last one has all their rotation.
    best = min(reversed([*combinations(path, 3)]), key=lambda three: round(misfit(three), 4))
    if min(lengths[best[:2]], lengths[best[1:]]) < 0.1:
        raise _not_a_person(source)
    return best


def _only_twists(rig: Rig, elbow: int, wrist: int) -> bool:
    """Some rigs turn the forearm about itself at the joint named wrist, and bend the hand at the next one."""
    turn = rot.to_rotvec(rot.between(rig.rotations[:, rig.parents[wrist]], rig.rotations[:, wrist]))
    along = rot.normalise(rig.rest.bone(elbow, wrist))
    return bool(np.abs(np.cross(turn, along)).max() < _STILL < np.abs(rot.dot(turn, along)).max())


def _spine(rig: Rig, spine: list[int]) -> dict[str, int]:
    if len(spine) < 3:
        return dict(zip(("spine3", "spine2"), spine[::-1], strict=False))
    middle = (rig.reach[spine[0]] + rig.reach[spine[-1]]) / 2
    second = min(spine[1:-1], key=lambda joint: abs(rig.reach[joint] - middle))
    return {"spine1": spine[0], "spine2": second, "spine3": spine[-1]}


def _neck(rig: Rig, words: list[str], chest: int, limbs: set[int]) -> dict[str, int]:
    paths = [rig.path(joint) for joint in range(chest + 1, len(words))]
    above = [path[path.index(chest) + 1 :] for path in paths if chest in path]
    above = [path for path in above if limbs.isdisjoint(path) and rig.names[path[-1]]]
    if not above:
        return {}
    named = [path for path in above if re.search(r"\b(head|skull)\b", words[path[-1]])]
    path = min(named, key=len) if named else max(above, key=lambda path: rig.reach[path[-1]])[:3]
    return {"head": path[-1]} | ({"neck": path[0]} if len(path) > 1 else {})


def _named_side(words: list[str], path: list[int]) -> int:
    """Above zero for left, below for right."""
    bones = "femur|tibia|foot|hip|thigh|shin|knee|ankle|humerus|radius|shoulder|elbow|wrist|hand|up|low"
    left, right = (re.compile(rf"\b({side}|{side[0]}(\b|{bones}))") for side in ("left", "right"))
    return sum(bool(left.search(words[joint])) - bool(right.search(words[joint])) for joint in path)


def _sides(
    rig: Rig,
    words: list[str],
    legs: list[list[int]],
    arms: list[list[int]],
    leg_joints: list[tuple[int, ...]],
    arm_joints: list[tuple[int, ...]],
) -> tuple[list[int], list[int], bool]:
    """The legs and the arms in the order left, right; and whether the names contradict the body."""
    across = rot.normalise(rig.bone(leg_joints[1][0], leg_joints[0][0]))
    seen = 0.0  # knees bend backwards, and feet point forwards
    for leg, (hip, knee, ankle) in zip(legs, leg_joints, strict=True):
        thigh, shank, foot = (rot.normalise(rig.bone(*ends)) for ends in ((hip, knee), (knee, ankle), (ankle, leg[-1])))
        seen += rot.dot(np.cross(thigh, shank) + np.cross(foot, shank), across).mean() / 2
    by_name = [_named_side(words, first) - _named_side(words, second) for first, second in (legs, arms)]
    first_leg = by_name[0] or seen
    first_arm = by_name[1] or first_leg * rot.dot(rig.bone(arm_joints[1][0], arm_joints[0][0]), across).mean()
    leg_order, arm_order = ([0, 1] if left >= 0 else [1, 0] for left in (first_leg, first_arm))
    return leg_order, arm_order, bool(np.sign(by_name[0]) * seen < -0.3)
