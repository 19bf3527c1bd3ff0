"""Delimited text. numpy's C parser takes it a block at a time.

Lines are looked at one by one only in a block that the parser refuses: to drop what is harmless
and to name the place of what is not.
"""

import itertools
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from firmware_bridge.errors import InputError
from firmware_bridge.recordings.contents import Contents, Values
from firmware_bridge.recordings.formats.text_clock import (
    MAX_CLOCK_CHARACTERS,
    past_midnight,
    time_of_day_s,
    times_of_day_s,
)
from firmware_bridge.recordings.formats.text_header import read_header
from firmware_bridge.recordings.formats.text_layout import (
    Layout,
    find_layout,
    is_blank,
    split,
)

log = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 16_384
HEAD_LINES = 400
"""The table has to start well within this many lines."""
_BLOCK_CHARACTERS = 1 << 20


def describe(path: Path) -> Contents:
    with _open(path) as file:
        lines = list(itertools.islice(iter(lambda: _line(path, file), ""), HEAD_LINES))
    layout = find_layout(path, lines)
    header = read_header(path, layout)
    cells = [index for index, kind in enumerate(layout.kinds) if kind in {"number", "clock"}]
    table = _Table(path, layout)
    return Contents(
        tuple(header.columns[cell] for cell in cells),
        lambda indices: table.read([cells[index] for index in indices]),
        table.place,
        unit=header.unit,
        glimpse=np.array([[table.parser(c)(row[c]) for row in layout.sample] for c in cells]),
    )


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _line(path: Path, file: TextIO) -> str:
    line = file.readline(MAX_LINE_CHARACTERS)
    if "\0" in line:
        raise InputError(
            f"{path} is not UTF-8 text, and its ending is none of .wav, .flac, .npy, .npz, .mat, "
            ".tdms or .uff. Export it as one of those, or as 'CSV UTF-8'."
        )
    if len(line) == MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path} has a line of over {MAX_LINE_CHARACTERS} characters. "
            "Save it with one column for each channel and one row for each sample."
        )
    return line


@dataclass(frozen=True, slots=True)
class _Table:
    path: Path
    layout: Layout

    def read(self, cells: list[int]) -> Iterator[Values]:
        clock = next((i for i, c in enumerate(cells) if self.layout.kinds[c] == "clock"), None)
        last_s = None
        for number, text in self._blocks():
            values = self._parse_quickly(text, cells)
            if values is None:
                values = self._parse_carefully(number, text, cells)
            if not values.size:
                continue
            if clock is not None:
                previous_s = values[clock, 0] if last_s is None else last_s
                values[clock] = past_midnight(values[clock], previous_s)
                last_s = values[clock, -1]
            yield values

    def place(self, row: int) -> str:
        numbers = (n for start, text in self._blocks() for n, _ in self._data_lines(start, text))
        return f"line {next(itertools.islice(numbers, row, None))}"

    def parser(self, cell: int) -> Callable[[str], float]:
        """Gives NaN for what is no value of that column."""
        return time_of_day_s if self.layout.kinds[cell] == "clock" else self._number

    def _number(self, cell: str) -> float:
        if self.layout.decimal_comma:
            cell = cell.replace(",", ".")
        try:
            return float(cell.replace("\u2212", "-"))
        except ValueError:
            return math.nan

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Whole lines of data, each lot with the number of its first line."""
        with _open(self.path) as file:
            for _ in range(self.layout.first_line):
                file.readline()
            number = self.layout.first_line + 1
            while text := file.read(_BLOCK_CHARACTERS):
                text += _line(self.path, file)
                yield number, text
                number += text.count("\n")

    def _parse_quickly(self, text: str, cells: list[int]) -> Values | None:
        """(cells, rows), or None unless every line is regular."""
        layout = self.layout
        if layout.decimal_comma and layout.delimiter != ",":
            text = text.replace(",", ".")
        lines = text.split("\n")
        if not (first := next((line for line in lines if line), "")).strip():
            return None
        if len(split(first, layout.delimiter)) != len(layout.kinds):
            return None
        # Asked for every column, the parser itself insists that the rows are equally long.
        is_plain = layout.delimiter is None and set(layout.kinds) == {"number"}
        try:
            values = self._load(lines, None)[cells] if is_plain else self._load(lines, cells)
        except ValueError:
            return None
        if layout.delimiter is not None:
            is_even = text.count(layout.delimiter) == first.count(layout.delimiter) * len(values.T)
        else:
            is_even = is_plain or len(text.split()) == len(first.split()) * len(values.T)
        return values if is_even and np.isfinite(values).all() else None

    def _load(self, lines: list[str], cells: list[int] | None) -> Values:
        kinds = self.layout.kinds
        wanted = cells or range(len(kinds))
        types = [f"S{MAX_CLOCK_CHARACTERS}" if kinds[c] == "clock" else "f8" for c in wanted]
        has_quoted_commas = self.layout.decimal_comma and self.layout.delimiter == ","
        table = np.loadtxt(
            lines,
            dtype=[("", kind) for kind in types],
            delimiter=self.layout.delimiter,
            usecols=cells,
            converters={
                c: self._number for c in wanted if has_quoted_commas and kinds[c] == "number"
            },
            comments=None,
            quotechar='"',
            ndmin=1,
            encoding=None,
        )
        columns = [table[name] for name in table.dtype.names or ()]
        return np.array([c if c.dtype.kind == "f" else times_of_day_s(c.copy()) for c in columns])

    def _data_lines(self, start: int, text: str) -> Iterator[tuple[int, str]]:
        lines = enumerate(text.split("\n"), start)
        return ((number, line) for number, line in lines if not is_blank(line))

    def _parse_carefully(self, start: int, text: str, cells: list[int]) -> Values:
        lines = list(self._data_lines(start, text))
        values = self._parse_quickly("\n".join(line for _, line in lines), cells)
        if values is not None:
            return values
        unfinished = start + text.count("\n")
        rows = []
        for number, line in lines:
            try:
                rows.append(self._parse_line(number, line, cells))
            except InputError:
                if number != unfinished:
                    raise
                log.warning("%s: the unfinished line %d is left out.", self.path, number)
        return np.array(rows).T

    def _parse_line(self, number: int, line: str, cells: list[int]) -> list[float]:
        row, kinds = split(line, self.layout.delimiter), self.layout.kinds
        place = f"{self.path}, line {number}"
        if row in self.layout.preamble:
            raise InputError(
                f"{place} repeats the header, so another recording may start there. "
                "Split the file at that line, or delete it if the signal is unbroken."
            )
        is_shifted = any(map(math.isfinite, map(self._number, row[len(kinds) :])))
        if is_shifted or (len(row) < len(kinds) and self.layout.delimiter is None):
            raise InputError(
                f"{place} has {len(row)} cells where the other lines have {len(kinds)}: "
                f"{line.strip()[:60]!r}. Mend or delete that line."
            )
        row += [""] * (len(kinds) - len(row))
        values = [self.parser(cell)(row[cell]) for cell in cells]
        for cell, value in zip(cells, values, strict=True):
            if not math.isfinite(value):
                found = f"{row[cell][:40]!r} is not a number" if row[cell] else "the cell is empty"
                raise InputError(
                    f"{place}, column {cell + 1}: {found}. Mend it, split the file there, "
                    "or choose the other channels with --channels."
                )
        return values
