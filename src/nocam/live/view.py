"""A live session in the browser."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from html import escape

from nocam.body.motion import Pose
from nocam.live.session import Live
from nocam.live.terminal import table
from nocam.viewer.browser import open_browser, side_panel
from nocam.viewer.live_stage import LiveStage
from nocam.viewer.scene import Scene
from nocam.viewer.server import address_of, local_server

_FPS = 60


class LiveView:
    """A sink that shows the newest pose. Add it to a session's `sinks`."""

    def __init__(self, live: Live, port: int = 0) -> None:
        self._live, self._stack = live, ExitStack()
        self.server = self._stack.enter_context(local_server(port))
        self.address = address_of(self.server)
        gui = side_panel(self.server, 460)
        self._text = gui.add_html("")
        gui.add_button("Calibrate").on_click(lambda _: live.calibrate())
        gui.add_button("Start or stop a take").on_click(lambda _: setattr(live, "rolling", not live.rolling))
        self.scene: Scene | None = None
        self._stage: LiveStage | None = None
        self._newest: Pose | None = None
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, poses: Sequence[Pose], instant: float) -> None:
        self._newest = poses[0]

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._stack.close()

    def _run(self) -> None:
        shown, seen, status = None, 0.0, None
        while not self._stop.wait(1 / _FPS - time.monotonic() % (1 / _FPS)):
            if not self.server.get_clients():
                continue
            if (pose := self._newest) is not shown:
                shown, seen = pose, time.monotonic()
                self._show(pose)
            elif seen and time.monotonic() - seen > 0.5:
                seen = 0
                self._show(None)
            if self._live.status is not status:
                status = self._live.status
                lines = escape("\n".join(table(status)))
                self._text.content = (
                    f'<div style="padding: 0 1em"><h3>{escape(status.prompt)}</h3>'
                    f'<pre style="font-size: 11px; overflow-x: auto">{lines}</pre></div>'
                )

    def _show(self, pose: Pose | None) -> None:
        if pose and not (self._stage and self._stage.suits(pose)):
            self._stage = LiveStage(pose, self._live.points, self._stage)
            self.scene = Scene(self.server, self._stage)
        if self._stage and self.scene:
            self._stage.put(pose, self._live.points)
            with self.server.atomic():
                self.scene.show(0)


def open_view(live: Live, port: int = 0) -> str:
    """Add the viewer to a session, open it if there is a display, and return its address."""
    view = LiveView(live, port)
    live.sinks.append(view)
    open_browser(view.address)
    return view.address
