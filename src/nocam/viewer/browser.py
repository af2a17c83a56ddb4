"""The user's browser, and how our controls look in it."""

from __future__ import annotations

import os
import sys
import webbrowser
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import viser


def has_display() -> bool:
    """Whether someone sits at a terminal, on a machine that can open a window."""
    if os.environ.get("CI") or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    if sys.platform in ("win32", "darwin"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def open_browser(address: str) -> None:
    """If there is a display."""
    if has_display():
        webbrowser.open(address)


def side_panel(server: viser.ViserServer, width: int) -> viser.GuiApi:
    gui = server.gui
    gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(47, 127, 216))
    gui.main_panel.dock_right()
    gui.main_panel.set_width(width)
    return gui
