import numpy as np
import pytest

from nocam.formats.journal import Calibration, Placement
from nocam.live.guide import Guide

from .emulators import streams_of


class Wearer:
    """Leads a guide through time, with sensors that send at 100 Hz."""

    def __init__(self, hub, mapping=None, sites=None):
        self.hub, self.guide = hub, Guide(hub, mapping or {}, sites, 3, "arms-down")
        self.sites, self.calibrations, self.prompts = {}, [], []

    def wait(self, seconds, places, felt=lambda name, time: (0, 0, 9.81), delay=0):
        for _ in range(round(seconds * 100)):
            now = self.hub.time = round(self.hub.time + 0.01, 2)
            for name, place in places.items():
                sensor = self.hub.sensor(name)
                sensor.place = place
                self.guide.feel(self.hub.sample(sensor, now, (1, 0, 0, 0), felt(name, now)))
            posing = bool(self.calibrations) and now - delay >= self.calibrations[-1] + 0.7
            for event in self.guide.review(now, delay, posing):
                if isinstance(event, Placement):
                    self.sites[event.site] = event.sensor
                elif isinstance(event, Calibration):
                    self.calibrations.append(event.time)
            self.prompts += [self.guide.prompt] * (self.prompts[-1:] != [self.guide.prompt])


def shaking(shaken):
    return lambda name, time: (12 * np.sin(25 * time) * (name == shaken), 0, 9.81)


@pytest.mark.parametrize("delay", [0, 1])
def test_the_countdown_starts_when_no_more_sensors_come_and_ends_in_poses(hub, delay):
    wearer = Wearer(hub)
    wearer.wait(1.5, {"a": "pelvis"}, delay=delay)
    wearer.wait(7, {"a": "pelvis", "b": "head"}, delay=delay)
    assert wearer.sites == {"pelvis": "a", "head": "b"}
    assert wearer.calibrations == [pytest.approx(1.5 + 2 + 3 - 0.7, abs=0.06)]
    assert [prompt.split()[-1] for prompt in wearer.prompts] == ["sensors.", *"321", *["still"] * delay, "Tracking."]


def test_the_rig_outranks_a_trackers_own_place_and_spare_ones_block_nothing(hub):
    wearer = Wearer(hub, {"B": "pelvis", "e": "none"})
    wearer.wait(3, {"a": "pelvis", "b": "head", "c": "left_hand", "d": None, "e": "torso"})
    assert wearer.sites == {"pelvis": "b"} and wearer.calibrations
    assert [message[0] for message in hub.said if "not used" in message] == [*"acde"]


def test_sensors_are_placed_by_shaking_them_in_turn(hub):
    wearer, unplaced = Wearer(hub, sites=["pelvis", "head", "left_wrist"]), dict.fromkeys("ab")
    wearer.wait(4, unplaced)
    assert wearer.prompts == ["Shake the sensor on your pelvis."] and not wearer.calibrations
    wearer.wait(2, unplaced, shaking("b"))
    wearer.guide.skip_asked = True
    wearer.wait(2, unplaced, shaking("a"))
    wearer.wait(4, unplaced)
    assert wearer.sites == {"pelvis": "b", "left_wrist": "a"} and len(wearer.calibrations) == 1
    assert "To skip the shaking next time: --map b=pelvis --map a=left_wrist" in hub.said


def test_neither_walking_nor_a_knock_counts_as_shaking(hub, reported):
    wearer, felt = Wearer(hub), {site: stream[2] for site, stream in streams_of(reported).items()}
    wearer.wait(4.9, dict.fromkeys(felt), lambda name, time: felt[name][round(time * 100)].tolist())
    wearer.wait(2, dict.fromkeys(felt), lambda name, time: (200 * (name == "head" and 6 < time < 6.03), 0, 9.81))
    assert not wearer.sites


def test_a_sensor_that_returns_needs_nothing_and_a_replacement_a_calibration(hub):
    wearer = Wearer(hub, sites=["pelvis"])
    for places in {"a": "pelvis"}, {}, {"a": "pelvis"}:
        wearer.wait(4, places)
    assert len(wearer.calibrations) == 1 and hub.said[-2:] == ["a is lost.", "a is back."]
    wearer.wait(5, {"b": "pelvis"})
    assert wearer.sites == {"pelvis": "b"} and len(wearer.calibrations) == 2
