"""A live session in the terminal: a table of sensors that keeps itself up to date, and single keys."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.console import Console
from rich.live import Live as Display
from rich.text import Text

from nocam.live.session import Live
from nocam.live.status import SensorStatus, Status

_POLL_SECONDS, _REFRESH_SECONDS = 0.05, 0.25
_POOR = 0.5


def has_screen() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _row(sensor: SensorStatus, width: int) -> str:
    note = "poorly calibrated" if sensor.quality is not None and sensor.quality < _POOR else ""
    note = f"seems to be on {sensor.suggested}" if sensor.suggested else note
    rate = "lost" if not sensor.alive else f"{sensor.rate:.0f} Hz" if sensor.rate else "still"
    shares = "".join(f"{_percent(share):>8}" for share in (sensor.loss, sensor.battery, sensor.quality))
    return f"{sensor.name:{width}}  {sensor.site or '-':15}{rate:>7}{shares}  {note}".rstrip()


def summary(status: Status) -> str:
    parts = [f"{status.fps:.0f} poses/s"]
    if status.latency is not None:
        parts.append(f"latency {status.latency * 1e3:.1f} ms")
    if status.delay:
        parts.append(f"{status.delay * 1e3:.0f} ms behind for batches")
    counts = {"samples shed": status.shed, "frames dropped": status.dropped}
    parts += [f"{count} {what}" for what, count in counts.items() if count]
    return ", ".join(parts + [f"taking {status.take}"] * bool(status.take))


def table(status: Status) -> list[str]:
    width = max([len("Sensor"), *(len(sensor.name) for sensor in status.sensors)])
    heading = f"{'Sensor':{width}}  {'Site':15}{'Rate':>7}{'Loss':>8}{'Battery':>8}{'Quality':>8}"
    return [heading, *(_row(sensor, width) for sensor in status.sensors), summary(status)]


def _screen(status: Status, keys: bool) -> Text:
    text = Text("\n".join(["", *table(status), "", ""]), no_wrap=True, overflow="crop")
    text.append(status.prompt, "bold")
    if keys:
        asking = "N: no sensor there   " * status.prompt.startswith("Shake")
        text.append(f"\n{asking}C: calibrate   Space: {'stop' if status.take else 'start'} a take   Q: quit", "dim")
    return text


@contextmanager
def _keyboard() -> Iterator[Callable[[], str]]:
    """Gives a function that waits briefly and returns the keys that were pressed."""
    if sys.platform == "win32":
        import msvcrt

        def pressed() -> str:
            time.sleep(_POLL_SECONDS)
            return msvcrt.getwch() if msvcrt.kbhit() else ""

        yield pressed
    else:
        import select
        import termios
        import tty

        def pressed() -> str:
            if not select.select([keys], [], [], _POLL_SECONDS)[0]:
                return ""
            typed = os.read(keys, 64).decode(errors="ignore") or "q"  # nothing at all: the terminal was closed
            return "" if typed.startswith("\x1b") else typed  # an arrow key's code ends in a letter

        keys = sys.stdin.fileno()
        usual = termios.tcgetattr(keys)
        tty.setcbreak(keys)
        try:
            yield pressed
        finally:
            with suppress(termios.error):
                termios.tcsetattr(keys, termios.TCSAFLUSH, usual)


def _has_keyboard() -> bool:
    """A job in the background would be stopped for reading the terminal."""
    try:
        return sys.stdin.isatty() and (sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp())
    except (AttributeError, OSError):
        return False


def attend(live: Live) -> None:
    """Show the session and take keys until it ends, or Q, Ctrl+C or a signal ends it."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            for number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        pressed = stack.enter_context(_keyboard()) if _has_keyboard() else None
        display = Display(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False, transient=True)
        if shown := has_screen():
            stack.enter_context(display)
        due = 0.0
        while not live.wait(0 if pressed else _POLL_SECONDS):
            for key in pressed().lower() if pressed else "":
                if key == "q":
                    return
                if key in "c\r\n":
                    live.calibrate()
                elif key in " t":
                    live.rolling = not live.rolling
                elif key == "n":
                    live.skip()
            if shown and time.monotonic() >= due:
                due = time.monotonic() + _REFRESH_SECONDS
                display.update(_screen(live.status, bool(pressed)), refresh=True)
