import numpy as np
import pytest

from nocam.radar.crowd import Crowd
from nocam.radar.locator import HOLD_SECONDS, MAX_POINTS, Locator

NOTHING = np.zeros((0, 5), np.float32)


def cloud(rng, x, z, count=30, spread=0.2, doppler=0.4):
    places = rng.normal([x, 0.3, z], [spread, 1.5 * spread, spread / 3], (count, 3))
    return np.column_stack([places, np.full(count, doppler), np.ones(count)]).astype(np.float32)


def ghosts(rng, count):
    return rng.uniform([-3, -1, -6, -1, 1], [3, 2, -0.5, 1, 9], (count, 5)).astype(np.float32)


def follow(clouds, locator=None, start=0.0):
    locator = locator or Locator()
    return [locator.step(start + frame / 10, points) for frame, points in enumerate(clouds)]


def test_finds_the_person_beside_brighter_furniture_and_among_ghosts(rng):
    seen = follow(
        np.vstack([cloud(rng, 1, -3), cloud(rng, -1.5, -2, 80, doppler=0), ghosts(rng, 15)]) for _ in range(30)
    )
    assert [sighting.new for sighting in seen] == [True] + [False] * 29
    assert np.allclose(seen[-1].centre[::2], [1, -3], atol=0.15)
    assert (seen[-1].points[:, 3] != 0).all()


@pytest.mark.parametrize("room", ["empty", "ghosts", "furniture", "fan", "reflector without Doppler"])
def test_finds_nobody(rng, room):
    make = {
        "empty": lambda: NOTHING,
        "ghosts": lambda: ghosts(rng, 6),
        "furniture": lambda: cloud(rng, 0, -2, doppler=0),
        "fan": lambda: cloud(rng, 0, -2, spread=0.02),
        "reflector without Doppler": lambda: cloud(rng, 0, -2, spread=0.02, doppler=np.nan),
    }[room]
    assert not any(follow(make() for _ in range(300)))


def test_holds_someone_who_stands_still_but_not_for_ever(rng):
    locator = Locator()
    follow((cloud(rng, 0, -2) for _ in range(20)), locator)
    assert locator.step(30, ghosts(rng, 2)).held
    resumed = locator.step(31, cloud(rng, 0, -2))
    assert not resumed.held and not resumed.new
    assert locator.step(32 + HOLD_SECONDS, NOTHING) is None


def test_follows_a_walker_and_lets_go_when_they_vanish(rng):
    seen = follow([*(cloud(rng, 0, -1.5 - 0.12 * frame) for frame in range(40)), *[NOTHING] * 15])
    assert sum(sighting.new for sighting in seen if sighting) == 1
    assert abs(seen[39].centre[2] + 6.2) < 0.45 and 1 < seen[39].speed < 1.3
    assert seen[-1] is None


def test_moves_to_someone_who_appears_elsewhere_but_stays_while_both_move(rng):
    locator = Locator()
    follow([cloud(rng, -1, -2)], locator)
    both = follow((np.vstack([cloud(rng, -1, -2), cloud(rng, 1.5, -4)]) for _ in range(40)), locator, 0.1)
    assert all(sighting.centre[0] < 0 for sighting in both)
    assert follow((cloud(rng, 1.5, -4) for _ in range(15)), locator, 4.1)[-1].centre[0] > 1


def test_thins_a_dense_cloud_whatever_its_order_and_drops_broken_points(rng):
    locators = Locator(), Locator()
    first, dense = cloud(rng, 0, -2), cloud(rng, 0, -2, 5000)
    dense[:3, 0] = np.nan, np.inf, 1e30
    one, other = (follow([first, points], each)[1] for each, points in zip(locators, (dense, dense[::-1]), strict=True))
    assert one.points.shape == (MAX_POINTS, 5) and np.abs(one.points).max() < 10
    assert np.array_equal(one.points, other.points)


def test_furniture_within_reach_is_left_out_and_a_waving_hand_is_not(rng):
    chair = cloud(rng, 0.9, -2.2, 10, 0.05, doppler=0)
    hands = [np.float32([[-0.7, np.sin(frame / 8), -2, 0, 1]]) for frame in range(14)]
    seen = follow(
        np.vstack([cloud(rng, 0, -2), chair + rng.normal(0, 0.01, 5) * [1, 1, 1, 0, 0], hand]) for hand in hands
    )
    assert np.count_nonzero(seen[0].points[:, 3] == 0) == 11
    assert np.array_equal(seen[-1].points[seen[-1].points[:, 3] == 0], hands[-1])


def test_two_walkers_keep_their_numbers_as_they_pass_each_other(rng):
    paths = [[(-0.9, -1.5 - 0.06 * frame), (0.9, -5 + 0.06 * frame)] for frame in range(55)]
    seen = follow((np.vstack([cloud(rng, *one, 40), cloud(rng, *other, 25)]) for one, other in paths), Crowd())
    for frame, places in list(zip(seen, paths, strict=True))[18:]:
        assert list(frame) == [0, 1]
        assert np.allclose([frame[0].centre[::2], frame[1].centre[::2]], places, atol=0.3)
        assert (frame[0].points[:, 0] < 0).all() and (frame[1].points[:, 0] > 0).all()


def test_someone_still_keeps_their_number_when_another_comes(rng):
    crowd = Crowd()
    follow((cloud(rng, -1, -2) for _ in range(30)), crowd)
    last = follow((cloud(rng, 1, -3) for _ in range(40)), crowd, 3)[-1]
    assert last[0].held and last[0].centre[0] < 0 < last[1].centre[0]
    assert not crowd.step(7, cloud(rng, -1, -2))[0].held


def test_someone_who_leaves_and_returns_has_the_same_number(rng):
    away = [cloud(rng, 0, -1.5 - 0.12 * frame) for frame in range(40)]
    seen = follow([*away, *[NOTHING] * 15, cloud(rng, 2, -3)], Crowd())
    assert seen[-2] == {} and list(seen[-1]) == [0] and seen[-1][0].new


def test_a_weak_copy_behind_the_person_is_a_ghost(rng):
    faint = np.float32([1, 1, 1, 1, 0.2])
    seen = follow((np.vstack([cloud(rng, 0, -2), cloud(rng, 1.5, -3.3, 12) * faint]) for _ in range(80)), Crowd())
    assert all(list(frame) == [0] for frame in seen)


def test_a_false_start_is_dropped_once_somebody_moves(rng):
    seen = follow([cloud(rng, 2, -4), *(cloud(rng, 0, -2) for _ in range(50))], Crowd())
    assert [round(one.centre[2]) for one in seen[-1].values()] == [-2]


def circle(seconds, speed):
    turns = np.exp(1j * speed / 1.5 * np.arange(10 * seconds) / 10)
    return np.column_stack([1.5 * turns.real, 1.5 * turns.imag - 4])


def test_keeps_up_with_a_runner_among_ghosts(rng):
    path = circle(20, 3.0)
    seen = follow((np.vstack([cloud(rng, *place), ghosts(rng, 10)]) for place in path), Crowd())
    assert all(list(frame) == [0] for frame in seen) and sum(frame[0].new for frame in seen) == 1
    assert min(len(frame[0].points) for frame in seen) >= 28


def test_a_walker_who_was_hidden_is_found_again_with_the_same_number(rng):
    path = circle(12, 1.5)
    clouds = [
        np.vstack([cloud(rng, *place, 30 * (not 40 < at < 60)), ghosts(rng, 20)]) for at, place in enumerate(path)
    ]
    for frame, place in list(zip(follow(clouds, Crowd()), path, strict=True))[80:]:
        assert list(frame) == [0] and np.allclose(frame[0].centre[::2], place, atol=0.5)
