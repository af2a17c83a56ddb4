"""The URLs that name sources and sinks."""

from __future__ import annotations

import ipaddress
import math
import socket
from urllib.parse import parse_qsl, unquote, urlsplit

from nocam.errors import NocamError, unknown

LOOPBACK = "127.0.0.1"


class Address:
    """`scheme://place?option=value&...`"""

    def __init__(self, url: str) -> None:
        self.url = url
        scheme, _, rest = url.strip().partition("://")
        place, _, query = rest.partition("?")
        self.scheme, self.place = scheme.lower(), unquote(place)
        self.options = {key.lower(): value for key, value in parse_qsl(query, keep_blank_values=True)}

    def error(self, problem: object) -> NocamError:
        return NocamError(f"{self.url}: {problem}")

    def allow(self, *options: str) -> None:
        for option in self.options:
            if option not in options:
                raise self.error(unknown("option", option, options) if options else "takes no options after a ?.")

    def number(self, option: str, low: float, high: float) -> float | None:
        if option not in self.options:
            return None
        try:
            value = float(self.options[option])
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise self.error(f'{option} is "{self.options[option]}". Expected a number from {low:.7g} to {high:.7g}.')
        return value

    def endpoint(self, usual_port: int) -> tuple[str, int]:
        """An IPv4 address and a port. Without a host it is this machine alone."""
        expected = f"Expected an IPv4 host and a port, as in {self.scheme}://{LOOPBACK}:{usual_port}."
        try:
            parts = urlsplit(f"//{self.place}")
            host, port = parts.hostname or LOOPBACK, parts.port
            if host.isdigit() or ":" in host:  # the resolver would take a port that lacks its colon for a host
                raise ValueError
            return socket.gethostbyname(host), usual_port if port is None else port
        except (ValueError, OSError) as error:
            raise self.error(expected) from error


def listening_hint(scheme: str, host: str, port: int) -> str:
    """What to check when nothing arrives."""
    if ipaddress.ip_address(host).is_loopback:
        return (
            f"nocam listens to this machine only ({host}). To hear devices on your network, give the host explicitly: "
            f"{scheme}://0.0.0.0:{port}."
        )
    return f"Check that the devices are on this network, and that the firewall lets port {port} in."


def cannot_listen(address: Address, host: str, port: int, error: OSError) -> NocamError:
    return address.error(
        f"cannot listen on {host}:{port} ({error.strerror}). Close the program that has this port, or give another; "
        "the host must be this machine's own address, or 0.0.0.0."
    )
