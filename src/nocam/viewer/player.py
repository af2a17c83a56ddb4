"""The viewer: a scene with a timeline and plots, served to the browser one frame at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, Any

from nocam.viewer import plots
from nocam.viewer.browser import open_browser, side_panel
from nocam.viewer.stage import Stage

if TYPE_CHECKING:
    import viser

_REFRESH_RATE, _PAGE_SECONDS = 30, 12
_SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1, 2, 4, 16)}


def serve(stages: Sequence[Stage], port: int, say: Callable[[str], None], browser: bool = True) -> None:
    """Show the stages until Ctrl+C."""
    from nocam.viewer.server import address_of, local_server

    with local_server(port) as server, suppress(KeyboardInterrupt):
        player, address = Player(server, stages), address_of(server)
        say(f"The viewer is at {address}. Ctrl+C stops it.")
        if browser:
            open_browser(address)
        last = time.monotonic()
        while True:
            time.sleep(max(last + 1 / _REFRESH_RATE - time.monotonic(), 0.002))
            now = time.monotonic()
            if server.get_clients():
                player.advance(now - last)
            last = now


class Player:
    """The controls. Only `advance` changes the scene, so the browser's events need no locks."""

    def __init__(self, server: viser.ViserServer, stages: Sequence[Stage]) -> None:
        self._server, self._stages = server, {stage.name: stage for stage in stages}
        gui = side_panel(server, 380)
        gui.add_html(plots.STYLE)
        self._heading = gui.add_html("")
        self.choice = gui.add_dropdown("Motion", list(self._stages), visible=len(stages) > 1)
        # mypy does not see viser's setters for `value`.
        self.playing: Any = gui.add_checkbox("Play", True, hint="The space bar does the same.")
        self.slider: Any = gui.add_slider("Time (s)", 0.0, 1.0, 0.01, 0.0)
        self.speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1×")
        self._timeline = gui.add_html("")
        tabs = gui.add_tab_group()
        with tabs.add_tab("Joint angles"):
            self.group = gui.add_dropdown("Joints", list(plots.GROUPS))
            self._plots = gui.add_html("")
        self._layers_tab = tabs.add_tab("Show")
        with self._layers_tab:
            self.follow = gui.add_checkbox("Follow", True)
        with tabs.add_tab("Notes"):
            self._notes = gui.add_html("")
        self._cursor = gui.add_html("")
        self.layers: dict[str, viser.GuiCheckboxHandle] = {}
        self._sought: float | None = None
        self._place = 0.0  # in frames from the stage's first
        self._shown: object = None
        self._page: object = None

        @self.slider.on_update
        def _(event: viser.GuiEvent) -> None:
            if event.client is not None:
                self.playing.value, self._sought = False, self.slider.value

        gui.add_command("Play or pause", hotkey="space").on_trigger(lambda _: self._toggle())
        gui.add_command("Next frame", hotkey="arrowright").on_trigger(lambda _: self._step(1))
        gui.add_command("Previous frame", hotkey="arrowleft").on_trigger(lambda _: self._step(-1))
        self._open(stages[0])
        self.advance(0)

    def seek(self, seconds: float) -> None:
        """Pause at this time after the motion's first frame."""
        self.playing.value, self._sought = False, seconds
        self.slider.value = min(max(round(seconds, 2), self.slider.min), self.slider.max)

    def advance(self, seconds: float) -> None:
        """Let time pass, and bring the page in line with the controls."""
        if self.choice.value != self.scene.stage.name:
            self._open(self._stages[self.choice.value])
        stage, frames = self.scene.stage, self.scene.stage.frames
        sought, self._sought = self._sought, None
        if sought is not None:
            self._place = min(max(round(sought * stage.fps) - frames.start, 0), len(frames) - 1)
        elif self.playing.value:
            self._place = (self._place + seconds * _SPEEDS[self.speed.value] * stage.fps) % len(frames)
        self.frame = frames[int(self._place)]
        length = max(round(_PAGE_SECONDS * stage.fps), 1)
        first = min(int(self._place) // length * length, max(len(frames) - length - 1, 0))
        with self._server.atomic():
            for label, box in self.layers.items():
                self.scene.layers[label].visible = box.value
            if (shown := (self.frame, self.follow.value)) != self._shown:
                self._shown, self.scene.follow = shown, self.follow.value
                self.scene.show(self.frame)
                self._cursor.content = f"<style>.nocam {{ --now: {self.frame} }}</style>"
                if self.playing.value:
                    self.slider.value = round(self.frame / stage.fps, 2)
            if (page := (frames[first : first + length + 1], plots.GROUPS[self.group.value])) != self._page:
                self._page = page
                self._plots.content = plots.angle_plots(stage, page[0], plots.angles_over(stage, page[0]), page[1])

    def _toggle(self) -> None:
        self.playing.value = not self.playing.value

    def _step(self, frames: int) -> None:
        self.seek((self.frame + frames) / self.scene.stage.fps)

    def _open(self, stage: Stage) -> None:
        from nocam.viewer.scene import Scene

        self.scene, self._place = Scene(self._server, stage), 0.0
        self._shown = self._page = None
        self.slider.min, self.slider.max = (
            round(frame / stage.fps, 2) for frame in (stage.frames[0], stage.frames[-1])
        )
        self.slider.value = self.slider.min
        self._heading.content = f'<div class="nocam"><h3>{escape(stage.name)}</h3>{plots.summary(stage)}</div>'
        self._timeline.content = plots.timeline(stage, stage.frames)
        notes = "".join(f"<p>{escape(note)}</p>" for note in stage.motion.notes or ["This motion has no notes."])
        self._notes.content = f'<div class="nocam">{notes}</div>'
        for box in self.layers.values():
            box.remove()
        with self._layers_tab:
            self.layers = {label: self._server.gui.add_checkbox(label, True) for label in self.scene.layers}
