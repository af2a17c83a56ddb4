"""A live session: sources in, poses out to every consumer."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from nocam.body.motion import Pose
from nocam.errors import NocamError
from nocam.files import PathLike, as_paths
from nocam.formats.journal import Event, Frame
from nocam.live.engine import engine_for, warm_up
from nocam.live.hub import Hub
from nocam.live.inputs import Input, Options
from nocam.live.mailbox import Mailbox, Worker
from nocam.live.recorder import Recorder
from nocam.live.sinks import Sink, open_sink
from nocam.live.status import Meter, Status
from nocam.live.takes import Takes

_STATUS_SECONDS = 0.25
_WAITING_FRAMES, _WAITING_MESSAGES = 8, 256
_SWITCH_SECONDS = 0.0005  # by Python's own 5 ms, any busy thread would hold up a pose for that long


class Prompt(str):
    """A message that tells the wearer what to do now. The next one replaces it."""


def _print(message: str) -> None:
    print(message, file=sys.stderr)


class Live:
    """Poses from devices or a recording, as they happen. The options are those of `nocam live`.

        for pose in nocam.Live("slimevr://0.0.0.0:6969", height=1.75):
            print(pose.time, pose.positions[0])

    Tracking has a thread of its own, from the first iteration or `start`. A loop that is too slow misses frames and
    delays nothing. Leaving the loop closes the session, unless it is in a `with` block, whose end does that.

    Args:
        sources: URLs of devices, or the files of one recording.
        send: Where else poses go: `vmc://HOST:PORT`, `lsl://NAME`, a `.jsonl` file, or "-".
        record: A `.nocam` file for the raw data. If it exists, a number is added to the name.
        take: The name that takes are numbered from; its suffix picks the format.
        fps: Frames a second of takes.
        bone_names: In takes: "smpl" or "mixamo".
        model: A model file to use in place of the shipped one.
        seconds: Stop after this long.
        say: Gets the messages and prompts, in a thread of its own. None silences them.
        options: The fields of `nocam.live.inputs.Options`, such as `height`, `map` and `speed`.
    """

    def __init__(
        self,
        sources: PathLike | Iterable[PathLike],
        *,
        send: PathLike | Iterable[PathLike] = (),
        record: PathLike | None = None,
        take: PathLike = "take.bvh",
        fps: float = 60,
        bone_names: str = "smpl",
        model: PathLike | None = None,
        seconds: float | None = None,
        say: Callable[[str], None] | None = _print,
        **options: Any,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise NocamError(f"--seconds is {seconds:g}. Expected more than 0.")
        chosen = Options(**options)
        self.status = Status()
        """Renewed four times a second."""
        self._seconds, self._patient = seconds or math.inf, chosen.speed == math.inf
        self._stop, self._ended = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self._poses: Mailbox[list[Pose]] | None = None
        self._entered = self._closed = False
        with ExitStack() as stack:
            messages = Worker[str](lambda said: _tell(said, say), _WAITING_MESSAGES)
            stack.callback(messages.finish)
            self._hub = Hub(messages.put)
            self._takes = stack.enter_context(closing(Takes(take, fps, bone_names, messages.put)))
            self._input = Input(as_paths(sources), chosen, self._hub, stack)
            self._engine = engine_for(self._input.settings, model)
            if self._input.guide:
                warm_up()
            self.sinks: list[Sink] = []
            """Your own may be added before the start."""
            stack.callback(self._close_sinks)
            for target in as_paths(send):
                self.sinks.append(open_sink(target, self._hub, self._patient, self._lose_sink))
            self._recorder = None
            if record is not None:
                self._recorder = stack.enter_context(closing(Recorder(record, self._input.settings, messages.put)))
            for url in self.urls:
                messages.put(f"Listening to {url}.")
            self._stack = stack.pop_all()

    @property
    def urls(self) -> list[str]:
        """Of the devices, with the ports that were really opened."""
        return self._input.urls

    @property
    def recording(self) -> Path | None:
        """The file that `record` became."""
        return self._recorder.path if self._recorder else None

    @property
    def takes(self) -> list[Path]:
        """Those written so far."""
        return self._takes.saved

    @property
    def points(self) -> Any:
        """A radar's newest cloud, in the world; None for IMUs."""
        return self._engine.points

    @property
    def rolling(self) -> bool:
        """Set it to start a take with the next pose, and clear it to write the take."""
        return self._takes.rolling

    @rolling.setter
    def rolling(self, rolling: bool) -> None:
        self._takes.rolling = rolling

    def calibrate(self) -> None:
        """Start the countdown now, with the sensors that have sites."""
        self._hub.calibration_asked = True

    def skip(self) -> None:
        """Ask for the next site's sensor to be shaken instead."""
        if self._input.guide:
            self._input.guide.skip_asked = True

    def start(self) -> None:
        if self._closed:
            raise NocamError("This live session is closed. Make a new one.")
        if self._thread is None:
            self._stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Run for this long, or to the end. True if the session has ended."""
        self.start()
        return self._ended.wait(seconds)

    def close(self) -> None:
        """Stop, write what is open, and raise whatever went wrong on the way."""
        if self._closed:
            return
        self._closed = True
        self._stop.set()
        if self._poses:
            self._poses.close()
        if self._thread:
            self._thread.join(6)
        self._stack.close()
        if self._failure:
            raise self._failure
        for writer in (self._recorder, self._takes, *self.sinks):
            if failure := getattr(writer, "failure", None):
                raise NocamError(failure)

    def __enter__(self) -> Self:
        self._entered = True
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Pose]:
        self._poses = self._poses or Mailbox(_WAITING_FRAMES, self._patient)
        if self._ended.is_set():
            self._poses.close()
        try:
            self.start()
            for poses in self._poses:
                yield from poses
            self.close()
        finally:
            if not self._entered:
                self.close()

    def _close_sinks(self) -> None:
        for sink in self.sinks:
            sink.close()

    def _lose_sink(self) -> None:
        if len(self.sinks) == 1 and not (self._recorder or self.rolling or self._poses):
            self._stop.set()

    def _run(self) -> None:
        hub, feed, meter, prompt = self._hub, self._input.feed, Meter(self._hub), ""
        due, end = hub.now(), hub.now() + self._seconds
        try:
            with closing(feed.batches(self._stop)) as batches:
                for events, arrival in batches:
                    if self._frame(events):
                        meter.sent(hub.now() - arrival)
                    if feed.prompt != prompt:
                        hub.say(Prompt(prompt := feed.prompt))
                        self.status = replace(self.status, prompt=prompt)
                    if (now := hub.now()) >= due + _STATUS_SECONDS:
                        due = now
                        self._renew_status(meter)
                    if now >= end:
                        break
            if not (meter.frames or self._stop.is_set() or self.urls):
                hub.say("No poses: nobody was found, or the wearer never stood still to calibrate.")
        except Exception as error:  # `close` raises it in the caller's thread
            self._failure = error
        finally:
            self._ended.set()
            if self._poses:
                self._poses.close()

    def _frame(self, events: list[Event]) -> bool:
        poses: list[Pose] = []
        try:
            poses = self._engine.apply(events)
            if poses:
                instant = poses[0].time if self.urls else self._hub.now()  # a recording has its own clock
                for sink in self.sinks:
                    sink.send(poses, instant)
                if self._poses:
                    self._poses.put(poses)
        finally:
            if self._recorder and isinstance(frame := events[-1], Frame):
                self._recorder.add([*events[:-1], Frame(frame.time, bool(poses))])
        self._takes.follow(poses)
        self._input.feed.posing = bool(poses)
        return bool(poses)

    def _renew_status(self, meter: Meter) -> None:
        feed, dropped = self._input.feed, sum(getattr(taker, "dropped", 0) for taker in (self._poses, *self.sinks))
        status = meter.read(self._engine.sites, self._engine.quality)
        self.status = replace(status, prompt=feed.prompt, delay=feed.delay, take=self._takes.current, dropped=dropped)


def _tell(messages: Iterator[str], say: Callable[[str], None] | None) -> None:
    for message in messages:
        if say:
            say(message)
