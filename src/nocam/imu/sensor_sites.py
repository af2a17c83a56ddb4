"""Putting the sensors of a recording on their sites."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from nocam.errors import NocamError, unknown
from nocam.imu.recording import ImuRecording, ImuStream
from nocam.imu.site_labels import UNUSED, site_in, site_or_unused, words_of
from nocam.imu.sites import SITES, site_names


def sensor_called(given: str, names: Sequence[str]) -> str | None:
    """The sensor of this name, whatever its case and punctuation, or the only one with these words in its name."""

    def plain(name: str) -> str:
        return "".join(words_of(name))

    wanted = plain(given)
    matches = [name for name in names if name == given] or [name for name in names if plain(name) == wanted]
    matches = matches or [name for name in names if f" {' '.join(words_of(given))} " in f" {' '.join(words_of(name))} "]
    return matches[0] if len(matches) == 1 else None


def sensor_sites(names: Sequence[str], mapping: Mapping[str, str], source: str) -> dict[str, str | None]:
    """Each sensor's site: by the mapping, else by its own name if that site is free, else None."""
    given = {name: name for name in names if name in SITES}
    for sensor, site in mapping.items():
        try:
            if (name := sensor_called(sensor, names)) is None:
                raise unknown("sensor", sensor, names)
            given[name] = site_or_unused(site)
        except NocamError as error:
            raise NocamError(f"{source}, --map {sensor}={site}: {error}") from None
    claims: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        if claim := (given[name], -1) if name in given else site_in(name):
            claims[claim[0]].append((claim[1], name))
    claims.pop(UNUSED, None)
    sites: dict[str, str | None] = dict.fromkeys(names)
    for site, ranked in claims.items():
        (rank, name), *others = sorted(ranked)
        if others and others[0][0] == rank:
            other = others[0][1]
            raise NocamError(
                f'{source}: {name} and {other} are both on {site}. Keep one, as with --map "{other}=none".'
            )
        sites[name] = site
    return sites


def assign_sites(
    recording: ImuRecording, mapping: Mapping[str, str] | None, sites: str | Iterable[str] | None, source: str
) -> tuple[dict[str, ImuStream], list[str]]:
    """The stream of each site in use, and the names of the streams that have no site."""
    names = [stream.name for stream in recording.streams]
    if not names:
        raise NocamError("The recording holds no sensor.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise NocamError(f"{source}: two sensors are both called {twice}. Rename one.")
    site_of = sensor_sites(names, mapping or {}, source)
    streams = {site: stream for stream in recording.streams if (site := site_of[stream.name])}
    if not streams:
        raise NocamError(
            f'{source}: no sensor has a site. Say where each one was worn, as in --map "{names[0]}=pelvis", or in the '
            f"rig file that `nocam check` drafts. Sensors: {', '.join(names)}. Sites: {', '.join(SITES)}."
        )
    wanted = tuple(streams) if sites is None else site_names(sites)
    if absent := [site for site in wanted if site not in streams]:
        raise NocamError(f"{source} has no sensor on {absent[0]}. Choose --sites from: {', '.join(streams)}.")
    return {site: streams[site] for site in SITES if site in wanted}, [name for name in names if not site_of[name]]
