"""The packets that TI's radar demos send over UART: bytes in, points out, for files and serial ports alike.

A packet is a magic word, a header, type-length-value blocks (TLVs) and padding. It has no checksum, so it counts as
whole when its lengths add up and no other packet starts inside it. All packets of a buffer are handled at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Shaped

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
HEADER = np.dtype(
    [(name, "<u4") for name in ("version", "length", "platform", "number", "cycles", "count", "tlvs", "subframe")]
)
HEADER_BYTES = len(MAGIC) + HEADER.itemsize
ALIGNMENT = 32
MAX_PACKET_BYTES = 1 << 20
MAX_TLVS = 32
MAX_VALUE = 1e4
"""Metres or metres per second. A larger value is a corrupt one."""

CARTESIAN, SIDE_INFO, COMPRESSED_CARTESIAN, SPHERICAL, COMPRESSED_SPHERICAL = 1, 7, 301, 1000, 1020
_SDK2_CARTESIAN = -1  # sent as type 1


@dataclass(frozen=True, eq=False)
class Packets:
    """The whole packets of a buffer."""

    headers: Shaped[np.ndarray, " packet"]
    """Of type `HEADER`, with `count` the number of points kept."""
    points: Float[np.ndarray, "point 5"]
    """As in `RadarRecording`, except that SDK 2 gives Doppler in bins."""
    found: int
    """Magic words seen, of whole packets or not."""
    dropped_points: int
    """Points that were not finite, or absurd."""
    tlv_types: frozenset[int]
    """Those seen in packets whose lengths add up."""
    consumed: int
    """Bytes dealt with. The rest belongs at the front of the next buffer."""


def major_version(headers: np.ndarray) -> Int[np.ndarray, " packet"]:
    return headers["version"] >> 24


def stream(blocks: Iterable[bytes]) -> Iterator[Packets]:
    """Decode bytes however they are cut into blocks."""
    rest = b""
    for block in blocks:
        buffer = rest + block
        packets = decode(buffer, final=False)
        rest = buffer[packets.consumed :]
        yield packets
    yield decode(rest)


def decode(buffer: bytes, final: bool = True) -> Packets:
    """Unless `final`, the last packet waits: only what follows it shows that it is whole."""
    size = len(buffer)
    data = buffer + bytes(2 * HEADER_BYTES)  # so that reading a header near the end needs no check
    start = np.flatnonzero(_items(data, "<u8")[:size] == int.from_bytes(MAGIC, "little"))
    limit = np.append(start[1:], size)[: len(start)]
    headers = _gather(data, HEADER, start + len(MAGIC))
    next_is_successor = np.append(np.diff(headers["number"]) == 1, False)[: len(start)]
    consumed = size
    if not final:
        waiting = start[(start + HEADER_BYTES <= size) & (start + MAX_PACKET_BYTES + 2 * HEADER_BYTES > size)]
        consumed = int(waiting[-1]) if len(waiting) else max(size - HEADER_BYTES, 0)
    found = int(np.searchsorted(start, consumed))

    end = start + headers["length"]
    fits = (end <= limit) & (headers["length"] <= MAX_PACKET_BYTES) & (headers["tlvs"] <= MAX_TLVS)
    fits = np.flatnonzero(fits[:found])
    start, end, headers = start[fits], end[fits], headers[fits]
    sealed = (end == limit[fits]) | next_is_successor[fits] | _damaged_header_at(data, end, headers["version"])
    if len(end) and MAGIC.startswith(buffer[end[-1] :][: len(MAGIC)]):
        sealed[-1] = True

    major = major_version(headers)
    no_subframe = (major < 3) & ((headers["platform"] == 0xA1443) | (headers["version"] < 0x01010000))
    headers["subframe"][no_subframe] = 0
    whole, cloud, side, types = _walk(data, start + HEADER_BYTES - 4 * no_subframe, end, headers["tlvs"], sealed)
    cloud.type[(cloud.type == CARTESIAN) & (major < 3)] = _SDK2_CARTESIAN

    count = headers["count"].astype(np.int64)
    expected = np.where(count > 0, -1, 0)
    for kind, layout in _LAYOUTS.items():
        expected = np.where(cloud.type == kind, layout.prefix.itemsize + count * layout.point.itemsize, expected)
    whole &= (cloud.length == expected) & ((side.type == 0) | (side.length == 4 * count))
    count[~whole] = 0

    with np.errstate(all="ignore"):
        points = _points(data, cloud, side, count)
    sound = np.abs(points[:, :4]) < MAX_VALUE
    sound[:, 3] |= np.isnan(points[:, 3]) & np.repeat(cloud.type == COMPRESSED_CARTESIAN, count)
    sound = sound[:, 0] & sound[:, 1] & sound[:, 2] & sound[:, 3] & (points[:, 4] != np.inf)
    if dropped := len(points) - np.count_nonzero(sound):
        points = points[sound]
        headers["count"] = np.bincount(np.repeat(np.arange(len(count)), count)[sound], minlength=len(count))
    return Packets(headers[whole], points, found, int(dropped), types, consumed)


def _items(data: bytes, dtype: np.dtype | str) -> np.ndarray:
    """A view in which item i is the one that starts at byte i."""
    dtype = np.dtype(dtype)
    return np.ndarray((len(data) - dtype.itemsize + 1,), dtype, data, strides=(1,))


def _gather(data: bytes, dtype: np.dtype, offsets: Int[np.ndarray, " n"]) -> np.ndarray:
    return _items(data, f"V{dtype.itemsize}")[offsets].view(dtype)  # opaque items are copied faster than fields


def _damaged_header_at(data: bytes, offsets: np.ndarray, versions: np.ndarray) -> Bool[np.ndarray, " n"]:
    """Whether the first half of a magic word starts here, or the version that follows one whose front is lost."""
    words = _items(data, "<u4")[offsets[:, None] + np.arange(len(MAGIC) + 1)]
    return (words[:, 0] == int.from_bytes(MAGIC[:4], "little")) | (words == versions[:, None]).any(axis=1)


class _Tlv:
    """One TLV of each packet; its type is 0 where a packet has none."""

    def __init__(self, packets: int) -> None:
        self.type, self.offset, self.length = np.zeros((3, packets), np.int64)


def _walk(
    data: bytes, offset: np.ndarray, end: np.ndarray, tlvs: np.ndarray, sealed: np.ndarray
) -> tuple[Bool[np.ndarray, " packet"], _Tlv, _Tlv, frozenset[int]]:
    """Follow every packet's TLVs: whether they fill it, where its points and side information are, the types seen.

    Where a packet is not `sealed` by the start of the next, its last TLV may end in another packet's bytes, and is
    left unread. Each earlier one is vouched for by the TLV header that follows it.
    """
    words = _items(data, "<u4")
    whole = np.ones(len(offset), bool)
    cloud, side, seen = _Tlv(len(offset)), _Tlv(len(offset)), []
    for index in range(int(tlvs.max(initial=0))):
        packet = np.flatnonzero(whole & (tlvs > index))
        at = offset[packet]
        kind, length = words[at], words[at + 4]
        offset[packet] = at + 8 + length
        whole[packet] = (offset[packet] <= end[packet]) & (kind > 0) & (kind < 1 << 16)
        trusted = sealed[packet] | (tlvs[packet] > index + 1)
        for tlv, wanted in ((cloud, np.isin(kind, list(_LAYOUTS))), (side, kind == SIDE_INFO)):
            hit = np.flatnonzero(wanted & trusted)
            tlv.type[packet[hit]], tlv.offset[packet[hit]], tlv.length[packet[hit]] = (
                kind[hit],
                at[hit] + 8,
                length[hit],
            )
        seen.append((packet, kind))
    whole &= (offset <= end) & (end - offset <= ALIGNMENT)
    return whole, cloud, side, frozenset(t for packet, kind in seen for t in np.unique(kind[whole[packet]]).tolist())


def _points(data: bytes, cloud: _Tlv, side: _Tlv, count: np.ndarray) -> Float[np.ndarray, "point 5"]:
    points = np.empty((count.sum(), 5), np.float32)

    def records(chosen: np.ndarray, first: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray | slice, np.ndarray]:
        """The rows of `points` that the chosen packets own, and their records."""
        n = count[chosen]
        offsets = np.repeat(first[chosen] - (np.cumsum(n) - n) * dtype.itemsize, n)
        offsets += np.arange(len(offsets)) * dtype.itemsize
        return slice(None) if len(offsets) == len(points) else np.repeat(chosen, count), _gather(data, dtype, offsets)

    for kind, layout in _LAYOUTS.items():
        if (chosen := (cloud.type == kind) & (count > 0)).any():
            rows, raw = records(chosen, cloud.offset + layout.prefix.itemsize, layout.point)
            prefix = _gather(data, layout.prefix, cloud.offset[chosen]) if layout.prefix.itemsize else count[chosen]
            for column, values in enumerate(layout.columns(np.repeat(prefix, count[chosen], axis=0), raw)):
                points[rows, column] = values
    if (chosen := (side.type == SIDE_INFO) & (count > 0)).any():
        rows, raw = records(chosen, side.offset, np.dtype("<i2, <i2"))
        points[rows, 4] = _from_decibels(raw["f0"] * np.float32(0.1))
    return points


_Columns = tuple[np.ndarray | float, ...]


def _from_decibels(decibels: np.ndarray) -> np.ndarray:
    return np.exp(decibels * np.float32(np.log(10) / 10))


def _from_spherical(distance: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> _Columns:
    level = distance * np.cos(elevation)
    return level * np.sin(azimuth), level * np.cos(azimuth), distance * np.sin(elevation)


def _sdk2(prefix: np.ndarray, point: np.ndarray) -> _Columns:
    unit = np.where(prefix["q"] < 16, np.exp2(-prefix["q"].astype(np.float32)), np.nan)
    return *(point["xyz"].T * unit), point["doppler"], point["peak"]


def _cartesian(_: np.ndarray, point: np.ndarray) -> _Columns:
    return *point["xyz"].T, point["doppler"], np.nan


def _spherical(_: np.ndarray, point: np.ndarray) -> _Columns:
    return *_from_spherical(point["range"], point["azimuth"], point["elevation"]), point["doppler"], np.nan


def _compressed_cartesian(unit: np.ndarray, point: np.ndarray) -> _Columns:
    snr = _from_decibels(point["snr"] * unit["snr"])
    # Minor motion, such as breathing, is found across frames and sent with a Doppler of 0, as furniture would be.
    unmeasured = (unit["major"] == 0) & (unit["minor"] > 0) & (point["doppler"] == 0)
    return *(point["xyz"].T * unit["xyz"]), np.where(unmeasured, np.nan, point["doppler"] * unit["doppler"]), snr


def _compressed_spherical(unit: np.ndarray, point: np.ndarray) -> _Columns:
    elevation, azimuth, doppler, distance, snr = (point[name] * unit[name] for name in _SPHERICAL_FIELDS)
    return *_from_spherical(distance, azimuth, elevation), doppler, snr


@dataclass(frozen=True)
class _Layout:
    """A TLV of points: a prefix, then one record a point, and how the two give x, y, z, Doppler and intensity."""

    prefix: np.dtype
    point: np.dtype
    columns: Callable[[np.ndarray, np.ndarray], _Columns]


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "<f4") for name in names]


_SPHERICAL_FIELDS = ("elevation", "azimuth", "doppler", "range", "snr")
_LAYOUTS = {
    _SDK2_CARTESIAN: _Layout(
        np.dtype([("count", "<u2"), ("q", "<u2")]),
        np.dtype([("range", "<u2"), ("doppler", "<i2"), ("peak", "<u2"), ("xyz", "<i2", 3)]),
        _sdk2,
    ),
    CARTESIAN: _Layout(np.dtype([]), np.dtype([("xyz", "<f4", 3), ("doppler", "<f4")]), _cartesian),
    SPHERICAL: _Layout(np.dtype([]), np.dtype(_floats("range", "azimuth", "elevation", "doppler")), _spherical),
    COMPRESSED_CARTESIAN: _Layout(
        np.dtype([*_floats("xyz", "doppler", "snr", "noise"), ("major", "<u2"), ("minor", "<u2")]),
        np.dtype([("xyz", "<i2", 3), ("doppler", "<i2"), ("snr", "u1"), ("noise", "u1")]),
        _compressed_cartesian,
    ),
    COMPRESSED_SPHERICAL: _Layout(
        np.dtype(_floats(*_SPHERICAL_FIELDS)),
        np.dtype({"names": _SPHERICAL_FIELDS, "formats": ("i1", "i1", "<i2", "<u2", "<u2")}),
        _compressed_spherical,
    ),
}
POINT_TYPES = (CARTESIAN, COMPRESSED_CARTESIAN, SPHERICAL, COMPRESSED_SPHERICAL)
KNOWN_TYPES = frozenset([*range(1, 10), *range(301, 319), 1000, 1010, 1011, 1012, 1020, 1021])
"""Those of the demos whose points can be read."""
