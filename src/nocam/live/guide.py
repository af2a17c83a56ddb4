"""What the wearer is led through: giving each sensor a site, then a countdown to calibration."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from nocam.formats.journal import Calibration, Event, Placement, Sample
from nocam.imu.poses import POSES
from nocam.imu.sites import SITES
from nocam.imu.stance import STILL_SECONDS
from nocam.live.hub import RADAR, Hub, Sensor
from nocam.live.shake import Shakes

_SETTLE_SECONDS = 2.0  # trackers announce themselves once a second
_STANCE_SECONDS = STILL_SECONDS + 0.05


class Guide:
    def __init__(
        self, hub: Hub, mapping: Mapping[str, str], sites: Sequence[str] | None, countdown: float, pose: str
    ) -> None:
        """`mapping` gives sensors their sites. With `sites`, only those are used, and asked for in that order."""
        self._hub, self._countdown, self._stance = hub, countdown, POSES[pose]
        self._mapping = {sensor.strip().upper(): site for sensor, site in mapping.items()}
        self._usable = tuple(sites or SITES)
        self._expected = set(sites or self._mapping.values()) & set(SITES)
        self._to_ask = [site for site in sites or (() if mapping else SITES) if site not in self._mapping.values()]
        self._wearing: dict[str, str] = {}  # by site
        self._alive: set[str] = set()
        self._seen: set[str] = set()
        self._shakes: Shakes | None = None
        self._changed = 0.0
        self._ends: float | None = None  # of the countdown
        self._armed = self._begun = False
        self.skip_asked = False
        self.prompt = ""
        """What the wearer should do now."""

    def feel(self, events: Iterable[Event]) -> None:
        if self._shakes:
            for event in events:
                if isinstance(event, Sample):
                    self._shakes.feel(event)

    def review(self, now: float, delay: float, posing: bool) -> list[Event]:
        """`delay` is how far the poses trail; `posing`, whether there are any."""
        alive = {name: sensor for name, sensor in self._hub.sensors.items() if sensor.is_alive(now)}
        self._greet(set(alive), now)
        alive.pop(RADAR, None)
        events: list[Event] = []
        for sensor in alive.values():
            events += self._claim(sensor, now)
        events += self._ask(alive, now)

        ready = self._shakes is None and now - self._changed > _SETTLE_SECONDS
        complete = bool(self._expected) and self._expected <= set(self._wearing)
        if self._wearing and (self._hub.calibration_asked or (not self._begun and (complete or ready))):
            self._begun, self._armed, self._ends = True, True, now + self._countdown
        self._hub.calibration_asked = False
        if self._ends is not None and self._armed and now - delay >= self._ends - _STANCE_SECONDS:
            self._armed, posing = False, False
            events.append(Calibration(now - delay))
        if self._ends is not None and not self._armed and posing:
            self._ends = None
        self.prompt = self._prompt(now)
        return events

    def _prompt(self, now: float) -> str:
        if self._ends is not None:
            left = math.ceil(self._ends - now)
            return f"Calibration, {self._stance}: {left if left > 0 else 'keep still'}"
        if self._shakes:
            return f"Shake the sensor on your {self._free()[0].replace('_', ' ')}."
        if not self._begun:
            return "Waiting for more sensors." if self._wearing else "Waiting for sensors."
        return "Tracking."

    def _greet(self, alive: set[str], now: float) -> None:
        for name in sorted(alive ^ self._alive):
            if name not in self._seen:
                self._changed = now
            self._hub.say(f"{name} is {'lost' if name not in alive else 'back' if name in self._seen else 'here'}.")
        self._alive, self._seen = alive, (self._seen | alive) & self._hub.sensors.keys()

    def _wish(self, sensor: Sensor) -> str | None:
        return self._mapping.get(sensor.name.upper(), sensor.place)

    def _claim(self, sensor: Sensor, now: float) -> list[Event]:
        """The site that the rig gives a sensor, or else the one that it gives itself."""
        site, name = self._wish(sensor), sensor.name
        if name in self._wearing.values():
            return []
        if site is None:
            if not self._free():
                self._hub.notice(f"{name} is not used: it has no site. Give it one with --map {name}=SITE.")
            return []
        if site not in self._usable:
            self._hub.notice(f"{name} is not used: its place is {site}. To use it, give --map {name}=SITE.")
        elif self._wearing.get(site) in self._alive or (
            name.upper() not in self._mapping and site in self._mapping.values()
        ):
            self._hub.notice(f"{name} is not used: {site} has another sensor. To move it, give --map {name}=SITE.")
        else:
            if site in self._wearing and self._begun:  # it will not sit as the lost one did
                self._hub.calibration_asked = True
            return self._place(name, site, now)
        return []

    def _free(self) -> list[str]:
        return [site for site in self._to_ask if site not in self._wearing]

    def _ask(self, alive: Mapping[str, Sensor], now: float) -> list[Event]:
        unplaced = {name for name, sensor in alive.items() if not self._wish(sensor)} - set(self._wearing.values())
        if self.skip_asked and self._shakes:
            self._to_ask.append(self._to_ask.pop(self._to_ask.index(self._free()[0])))
        self.skip_asked, events = False, []
        if unplaced and self._free() and self._shakes and (name := self._shakes.shaken(set(alive))) in unplaced:
            events = self._place(name, self._free()[0], now)
            unplaced.remove(name)
            pairs = " ".join(f"--map {sensor}={site}" for site, sensor in self._wearing.items())
            if not unplaced:
                self._hub.say(f"To skip the shaking next time: {pairs}")
        self._shakes = (self._shakes or Shakes()) if unplaced and self._free() else None
        return events

    def _place(self, name: str, site: str, now: float) -> list[Event]:
        self._wearing[site], self._changed = name, now
        self._hub.say(f"{name} is on {site}.")
        return [Placement(name, site)]
