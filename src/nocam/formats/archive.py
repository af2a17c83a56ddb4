"""Files that lie in folders and zip archives. A zip is read in place, as a folder: `walk.zip/Gyroscope.csv`."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from nocam.errors import NocamError
from nocam.files import PathLike

MOST_FILES, MOST_LEVELS = 20_000, 6
MOST_GIGABYTES_UNPACKED = 32
MOST_RATIO = 100
"""Tables of measurements shrink 3 to 20 times."""
_HARMLESS_BYTES = 1 << 24
_MOST_DIRECTORY_BYTES = MOST_FILES * 400


def is_zip(path: Path) -> bool:
    """Not by content: .npz and .xlsx files are zips too."""
    return path.suffix.lower() == ".zip" and path.is_file()


def zip_around(path: Path) -> Path | None:
    return None if path.exists() else next(filter(is_zip, path.parents), None)


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NocamError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise NocamError(f"{path}: the zip archive is damaged ({error}). Copy or export it again.") from error


def _member(path: PathLike) -> tuple[zipfile.ZipFile, zipfile.ZipInfo] | None:
    if (around := zip_around(Path(path))) is None:
        return None
    archive, members = _archive(around)
    if (member := members.get(Path(path).relative_to(around).parts)) is None:
        raise FileNotFoundError(0, "it is not in the archive")
    return archive, member


def size_of(path: PathLike) -> int:
    """The bytes of a file on disk or, unpacked, in a zip."""
    with _reading(path):
        return zipped[1].file_size if (zipped := _member(path)) else Path(path).stat().st_size


@contextmanager
def open_bytes(path: PathLike, most_gigabytes: float = math.inf) -> Iterator[IO[bytes]]:
    """A file on disk or in a zip; one over the limit is refused unread."""
    with _reading(path):
        if (size := size_of(path)) > most_gigabytes * 1e9:
            raise NocamError(
                f"{path} is {size / 1e9:.3g} GB, and the limit for this format is {most_gigabytes:g} GB. "
                "Split it into shorter recordings."
            )
        with zipped[0].open(zipped[1]) if (zipped := _member(path)) else Path(path).open("rb") as file:
            yield file


def read_small(path: PathLike, most_megabytes: float, expected: str) -> bytes:
    """A file that describes a recording or a body, whole. `expected` says what it should be."""
    with open_bytes(path) as file:
        content = file.read(int(most_megabytes * 2**20) + 1)
    if len(content) > most_megabytes * 2**20:
        raise NocamError(f"{path} is over the limit of {most_megabytes:g} MB. Expected {expected}.")
    return content


def most_unpacked(size: int, most_gigabytes: float) -> float:
    """The bytes that a compressed file of this size may unpack to."""
    return min(max(size * MOST_RATIO, _HARMLESS_BYTES), most_gigabytes * 1e9)


def files_in(folder: Path) -> list[Path]:
    """The files in a folder or zip, down through its folders and zips. Hidden ones are left out."""
    with _reading(folder):
        found = list(islice(_walk(folder, MOST_LEVELS), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise NocamError(f"{folder} holds over {MOST_FILES} files. Give the folder of one day's recordings.")
    return [path for path, is_file in found if is_file]


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(folder: Path, levels: int) -> Iterator[tuple[Path, bool]]:
    if is_zip(folder):
        yield from ((folder.joinpath(*parts), True) for parts in sorted(_archive(folder)[1]))
        return
    for path in sorted(path for path in folder.iterdir() if not _hidden(path.name)):
        inside = levels > 0 and (path.is_dir() or _is_readable_zip(path))
        yield path, not inside and path.is_file()
        if inside:
            yield from _walk(path, levels - 1)


def _is_readable_zip(path: Path) -> bool:
    """One that is not stays in the list as a file, so that it fails alone."""
    try:
        return is_zip(path) and bool(_archive(path))
    except NocamError:
        return False


def _archive(path: Path) -> tuple[zipfile.ZipFile, dict[tuple[str, ...], zipfile.ZipInfo]]:
    with _reading(path):
        status = path.stat()
        return _opened(path, status.st_size, status.st_mtime_ns, status.st_ino)


@lru_cache(maxsize=1)  # or its directory would be read again for each of its files
def _opened(path: Path, size: int, *_version: int) -> tuple[zipfile.ZipFile, dict[tuple[str, ...], zipfile.ZipInfo]]:
    def refuse(problem: str) -> NocamError:
        return NocamError(f"{path} {problem}. If you trust it, unpack it and give the folder.")

    with path.open("rb") as file:
        file.seek(max(size - 2**16 - 22, 0))
        end = file.read().rpartition(b"PK\x05\x06")[2]
    if int.from_bytes(end[8:12], "little") > _MOST_DIRECTORY_BYTES:
        raise refuse(f"holds over {MOST_FILES} files")
    archive = zipfile.ZipFile(path)
    members = [member for member in archive.infolist() if not member.is_dir()]
    unpacked = sum(member.file_size for member in members)
    if unpacked > most_unpacked(size, MOST_GIGABYTES_UNPACKED):
        raise refuse(
            f"would unpack to {unpacked / 1e9:.3g} GB, {unpacked / size:.0f} times its size, and the limits are "
            f"{MOST_GIGABYTES_UNPACKED} GB and {MOST_RATIO} times"
        )
    # Only with these two does Python stop unpacking at the size that the archive states.
    if any(one.flag_bits & 1 or one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in members):
        raise refuse("has a password, or is packed by another method than Deflate")
    named = {PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts: member for member in members}
    return archive, {parts: member for parts, member in named.items() if parts and not any(map(_hidden, parts))}
