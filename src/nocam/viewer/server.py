"""viser's server, for this machine alone."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import viser

_HOST = "127.0.0.1"


class _Server(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any page may ask viser for a public tunnel. Ours never opens one."""


@contextmanager
def local_server(port: int = 0) -> Iterator[viser.ViserServer]:
    """A server on loopback; port 0 is any free one."""
    with redirect_stdout(io.StringIO()):  # viser prints a banner
        server = _Server(_HOST, port, label="nocam", verbose=False)
    try:
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def address_of(server: viser.ViserServer) -> str:
    return f"http://{_HOST}:{server.get_port()}"
