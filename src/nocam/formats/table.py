"""Delimited tables of numbers, as devices, scripts and spreadsheets write them."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, TextIO

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write
from nocam.formats.archive import open_bytes
from nocam.formats.text import ENCODING, open_text

if TYPE_CHECKING:
    from _csv import Reader

    from jaxtyping import Bool, Float, Int

HEAD_BYTES = 1 << 16
"""The header must lie within this much of the start."""
MOST_GIGABYTES = 4
LARGEST = 1e30
"""Anything larger is damage, and would soon overflow single precision."""
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}

_CHUNK_CHARACTERS = 1 << 20
_COMMENTS = ("#", "//", "%")
_NAME_AND_UNIT = re.compile(r"(.*?)(?:\s*[(（](.*)[)）]|\s+\[(.*)\])?", re.DOTALL)
_WORD = re.compile("[b-df-mo-z]", re.IGNORECASE)  # A letter that no number, and no "nan", has.
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
_NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d*)?|nan?|-?inf", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_UNFINISHED = re.compile(r"[-+]?|[-+]?[\d.,]+e[-+]?", re.IGNORECASE)

HeaderTest = Callable[[Sequence[str]], bool]
"""Whether a row, given as plain names, is the header that a format expects."""


@dataclass(frozen=True)
class Header:
    """The row that names the columns."""

    names: tuple[str, ...]
    """Plain names: lower case, `_` between words, no unit."""
    units: tuple[str, ...]
    """What stood in brackets after each name, or in a row of units under it, in lower case."""
    separator: str
    line: int
    end: int
    """The last line above the data."""
    preamble: str
    """The text above it."""


@dataclass(frozen=True, eq=False)
class Table:
    """The wanted columns of a file, without the rows in which they are all empty."""

    source: str
    header: Header
    names: tuple[str, ...]
    values: Float[np.ndarray, "row column"]
    """NaN for an empty cell."""
    lines: Int[np.ndarray, " row"]
    """Where each row is in the file, from 1."""
    places: Int[np.ndarray, " row"]
    """Each row's number from 0, counting rows of empty cells but not blank lines."""
    cut: Mapping[str, float] | None
    """The whole cells of a last line that was cut short, if there was one."""
    notes: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The texts of the one column that was read as text, whose values are places in this."""

    def __len__(self) -> int:
        return len(self.values)

    def columns(self, names: Sequence[str], units: Mapping[str, float] | None = None) -> Float[np.ndarray, "row name"]:
        """A copy of these columns. `units` holds the factor for each unit that the header may state."""
        if missing := [name for name in names if name not in self.names]:
            raise self.header_error(f"no column {', '.join(missing)}. Expected all of {', '.join(names)}.")
        values = self.values.take([self.names.index(name) for name in names], axis=1)
        for name, column in zip(names, values.T, strict=True):
            if units and (unit := self.unit(name)):
                if unit not in units:
                    raise self.header_error(f'{name} is in "{unit}". Expected one of {", ".join(units)}.')
                column *= units[unit]
        return values

    def unit(self, name: str) -> str:
        return self.header.units[self.header.names.index(name)]

    def group(self, names: Sequence[str], units: Mapping[str, float] | None = None) -> np.ndarray | None:
        """Columns that only mean something together: NaN in a row that lacks one, None if no row has them all."""
        if not any(name in self.names for name in names):
            return None
        values = self.columns(names, units)
        lost = np.isnan(np.einsum("ij->i", values))
        values[lost] = np.nan
        return None if lost.all() else values

    def column(self, name: str, units: Mapping[str, float] | None = None) -> Float[np.ndarray, " row"] | None:
        """One column; None if it is absent or empty."""
        values = self.group([name], units)
        return None if values is None else values[:, 0]

    def refuse(self, rows: Bool[np.ndarray, " row"], problem: Callable[[int], str]) -> None:
        """Raise for the first of these rows, if there is one."""
        if rows.any():
            row = int(rows.argmax())
            raise NocamError(f"{self.source}, line {self.lines[row]}: {problem(row)}")

    def header_error(self, problem: str) -> NocamError:
        return NocamError(f"{self.source}, line {self.header.line}: {problem}")

    def ignored(self) -> tuple[str, ...]:
        """A note on the columns that were not read, if there are any."""
        names = [name for name in self.header.names if name and name not in self.names]
        return (f"{self.source}: ignored the columns {', '.join(names)}.",) if names else ()


def head_of(path: PathLike) -> bytes:
    with open_bytes(path) as file:
        return file.read(HEAD_BYTES)


def find_header(head: bytes, is_header: HeaderTest) -> Header | None:
    """The first row that passes the test; a commented one, as `numpy.savetxt` writes, only if there is no other."""
    return _find_header(head[:HEAD_BYTES].decode(ENCODING, "replace"), is_header)


def _find_header(head: str, is_header: HeaderTest) -> Header | None:
    lines = re.split(r"\r\n?|\n", head)
    declared = re.match(r'"?sep=(.)', head, re.IGNORECASE)
    separators = (declared[1] if declared else "") + ",;\t"
    worded = [(index, line) for index, line in enumerate(lines) if _WORD.search(line)]
    for index, line in sorted(worded, key=lambda item: item[1].startswith(_COMMENTS)):
        separator = max(separators, key=line.count)
        columns = [_name_and_unit(cell) for cell in _cells(line.lstrip("#/%"), separator)]
        while columns and not columns[-1][0]:
            columns.pop()
        names = tuple(name for name, _ in columns)
        if is_header(names):
            below = _cells("".join(lines[index + 1 : index + 2]), separator)[: len(names)]
            has_units = len(below) == len(names) and any(below) and not any(map(_NUMERAL.fullmatch, below))
            units = tuple(map(_unbracketed, below)) if has_units else tuple(unit for _, unit in columns)
            return Header(names, units, separator, index + 1, index + 1 + has_units, "\n".join(lines[:index]))
    return None


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _unbracketed(unit: str) -> str:
    return (unit[1:-1] if unit.startswith(("(", "[")) else unit).strip("-")


def plain_name(column: str) -> str:
    return _name_and_unit(column.strip().lower())[0]


def _name_and_unit(cell: str) -> tuple[str, str]:
    match = _NAME_AND_UNIT.fullmatch(cell)
    assert match
    return re.sub(r"[\s-]+", "_", match[1]), (match[2] or match[3] or "").strip()


def read_table(
    path: PathLike, is_header: HeaderTest, wanted: Callable[[str], object], expected: str, label: str = ""
) -> Table:
    """The `wanted` columns, which must hold numbers, but for `label`. `expected` describes a header that is missing."""
    with open_text(path, MOST_GIGABYTES) as file:
        head = file.read(HEAD_BYTES)
        if (header := _find_header(head, is_header)) is None:
            found = f"it starts with {head.lstrip().partition(chr(10))[0][:60]!r}" if head.strip() else "it is empty"
            raise NocamError(f"{path} has no header row: {found}. Expected UTF-8 text with the columns {expected}.")
        used = [index for index, name in enumerate(header.names) if wanted(name)]
        names = tuple(header.names[index] for index in used)
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise NocamError(f"{path}, line {header.line}: two columns are named {twice}. Rename or remove one.")
        file.seek(0)
        body = _Body(str(path), file, header, used, header.names.index(label) if label in names else -1)
        chunks = list(body)
    if not any(np.isfinite(values).any() for values, _ in chunks):
        raise NocamError(f"{path} has no rows of numbers under its header (line {header.line}). Export it again.")
    values, lines = (np.concatenate(part) for part in zip(*chunks, strict=True))
    places = np.flatnonzero(~np.isnan(values).all(1))
    if len(places) < len(values):
        values, lines = values[places], lines[places]
    return Table(str(path), header, names, values, lines, places - places[0], body.cut, body.notes, tuple(body.labels))


class _Body:
    """The rows under a header, a chunk at a time: by NumPy where they are regular, and else cell by cell."""

    def __init__(self, source: str, file: TextIO, header: Header, used: list[int], label: int) -> None:
        self.source, self.header, self.used, self.label = source, header, used, label
        self.labels: dict[str, int] = {}
        self.rest = islice(file, header.end, None)
        self.line = header.end
        self.decimal_mark = ""
        self.cut: dict[str, float] | None = None
        self.notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while lines := list(islice(self.rest, _CHUNK_CHARACTERS // (10 * len(self.header.names)) + 1)):
            self.decimal_mark = self.decimal_mark or self._find_decimal_mark(lines)
            if (values := self._regular(lines)) is None:
                yield self._cell_by_cell(lines)
            else:
                yield values, self.line + 1 + np.arange(len(lines))
                self.line += len(lines)

    def _rows(self, lines: Iterable[str]) -> Reader:
        return csv.reader(lines, delimiter=self.header.separator, skipinitialspace=True, strict=True)

    def _find_decimal_mark(self, lines: list[str]) -> str:
        """The mark in the first number that can be read in only one way."""
        with suppress(csv.Error):
            for row in self._rows(lines):
                for cell in (row[index].strip() for index in self.used if index < len(row)):
                    if (match := _DECIMAL.fullmatch(cell)) and not _THOUSANDS.fullmatch(cell):
                        return match[1]
        return ""

    def _regular(self, lines: list[str]) -> np.ndarray | None:
        separator, width = self.header.separator, len(self.header.names)
        text = "".join(lines)
        if self.decimal_mark == separator or not text.endswith("\n") or text.isspace() or text.count('"') % 2:
            return None
        if self.decimal_mark == "," and self.label >= 0:
            return None  # a label may have either mark in it
        if self.decimal_mark == ",":
            text = text.replace(".", "?").replace(",", ".")
        if (trailing := lines[0].count(separator) + 1 - width) > 0:
            text = text.replace(separator * trailing + "\n", "\n")
        # Unused columns are read as one character, so that NumPy still checks the length of every row.
        row = np.dtype([(str(index), "f8" if index in self.used else "U1") for index in range(width)])
        converters: dict[int | str, Callable[[str], float]] = {self.label: self._place} if self.label >= 0 else {}
        for filled in _with_empty_cells_filled(text, separator):
            with suppress(ValueError):
                rows = np.loadtxt(filled.split("\n"), row, None, separator, converters or None, quotechar='"', ndmin=1)
                values = np.stack([rows[str(index)] for index in self.used], axis=1)
                return values if len(values) == len(lines) and not (np.abs(values) > LARGEST).any() else None
        return None

    def _cell_by_cell(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows(following := chain(lines, self.rest))  # A quoted cell may run on past the chunk.
        start, values, numbers = self.line, [], []
        while rows.line_num < len(lines) and not self.notes:
            self.line = start + rows.line_num + 1
            try:
                cells = [cell.strip().strip("\0\x1a") for cell in next(rows)]
            except csv.Error as error:
                raise self._error(f"cannot be split into cells ({error}). Check its quotation marks.") from error
            if (row := self._row(cells, following)) is not None:
                values.append(row)
                numbers.append(self.line)
        self.line = start + rows.line_num
        return np.array(values, float).reshape(-1, len(self.used)), np.array(numbers, int)

    def _row(self, cells: list[str], following: Iterator[str]) -> list[float] | None:
        width = len(self.header.names)
        short = len(cells) < width
        if short and (not any(cells) or cells[0].startswith(_COMMENTS)):
            return None
        unfinished = len(cells) - 1 in self.used and cells[-1] and _UNFINISHED.fullmatch(cells[-1])
        if (short or unfinished) and not any(line.strip() for line in following):
            whole = [index for index in self.used if index < len(cells) - 1]
            if len(cells) > 1 or _NUMERAL.fullmatch(cells[0]):  # A closing remark is no part of a row.
                self.cut = {self.header.names[index]: self._number(cells, index) for index in whole}
            self.notes = (f"{self.source}: skipped line {self.line}, the last, which is cut short.",)
            return None
        if short or any(cells[width:]):
            raise self._error(
                f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, and the header has {width}. "
                "Give every row one cell for each column, and use another separator with decimal commas."
            )
        return [self._number(cells, index) for index in self.used]

    def _place(self, label: str) -> float:
        label = label.strip().strip('"')
        return math.nan if label in ("", "nan") else self.labels.setdefault(label, len(self.labels))

    def _number(self, cells: list[str], index: int) -> float:
        cell = cells[index]
        if index == self.label:
            return self._place(cell)
        if cell in ("", "NA"):
            return math.nan
        other_mark = "." if self.decimal_mark == "," else ","
        if other_mark not in cell and "_" not in cell:
            try:
                if not abs(number := float(cell.replace(",", ".").replace("−", "-"))) > LARGEST:
                    return number
            except ValueError:
                pass
        fix = "Expected a number or an empty cell."
        if other_mark in cell and _NUMERAL.fullmatch(cell):
            fix = "Write every number with the same decimal mark, and with no thousands separators."
        raise self._error(f'{self.header.names[index]} is "{cell[:40]}". {fix}')

    def _error(self, problem: str) -> NocamError:
        return NocamError(f"{self.source}, line {self.line}: {problem}")


def _with_empty_cells_filled(text: str, separator: str) -> Iterator[str]:
    """The text as it is, which is quickest to try, then with "nan" in its empty cells."""
    yield text
    if not separator.isascii():
        return
    # Searching for pairs of characters is slow, so NumPy marks them, with two bytes that UTF-8 never has.
    codes = np.frombuffer(marked := bytearray(b"\n" + text.encode()), np.uint8)
    separators, line_ends = codes == ord(separator), codes == ord("\n")
    codes[:-1][separators[:-1] & (separators[1:] | line_ends[1:])] = 0xFE
    codes[:-1][line_ends[:-1] & separators[1:]] = 0xFF
    yield marked.replace(b"\xfe", separator.encode() + b"nan").replace(b"\xff", b"\nnan").decode()


def write_table(path: PathLike, time: Float[np.ndarray, " row"], columns: Mapping[str, np.ndarray]) -> None:
    """A CSV file of `time`, exactly, and the columns to 7 digits, with an empty cell for NaN."""
    row = "%r" + ",%.7g" * len(columns) + "\n"
    step = _CHUNK_CHARACTERS // len(row) + 1
    with atomic_write(path) as file:
        file.write((",".join(["time", *columns]) + "\n").encode())
        for start in range(0, len(time), step):
            chunk = np.stack([column[start : start + step] for column in (time, *columns.values())], axis=1)
            file.write((row * len(chunk) % tuple(chunk.ravel().tolist())).replace("nan", "").encode())
