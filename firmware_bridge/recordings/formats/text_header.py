"""Reads names, units and the sample rate from the lines above a table."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from firmware_bridge.errors import InputError
from firmware_bridge.recordings.contents import Column
from firmware_bridge.recordings.formats.text_layout import Layout, Row
from firmware_bridge.recordings.units import (
    COUNTS,
    g_per,
    is_unit,
    seconds_per,
    split_title,
    stated_unit,
)

_RATE = re.compile(
    r"(?i)\b(?:fs|sampl(?:e|ing)[ _]?(?:rate|freq\w*))(?:[ _(\[]*(?P<before>k?)hz[)\]]?)?[\s:=]+"
    r"(?P<rate>\d+(?:\.\d{1,2}|\.\d{4,})?)\s*(?:(?P<after>k?)(?:hz|s/s|sps)\b|$)"
)
_UNIT = re.compile(r"(?i)(?:^|\s)units?\s*[:=]\s*(\S+?)[,;]?(?:\s|$)|^units? (\S+)$")
_UNITS_ROW_LABEL = re.compile(r"(?i)(y_)?units?(_label)?:?")
_OTHER_QUANTITY = re.compile(
    r"(?i)(rpm|speed|tacho?|temp|temperature|pressure|current|gyro|label|status)(\b|_).*"
)
_LARGEST_WHOLE_G = 50
"""Where every value is whole and some are larger than this, they are an ADC's counts."""


@dataclass(frozen=True, slots=True)
class Header:
    columns: list[Column]
    """One for each cell of a row, whatever it holds."""
    unit: str | None


def read_header(path: Path, layout: Layout) -> Header:
    width = len(layout.kinds)
    rows = [_join_brackets(row) if layout.delimiter is None else row for row in layout.preamble]
    rows = [row for row in rows if any(cell.strip("-=_* ") for cell in row)]
    pairs = reversed(list(pairwise([[], *rows])))
    units = next((row for above, row in pairs if _is_units_row(row, above, width)), [])
    others = [row for row in rows if row is not units]
    names = _names(others, width, layout.widest)
    if not names and others and (unit := _unplaced_unit(others[-1])):
        raise InputError(
            f"{path}: the header mentions {unit}, but has {len(others[-1])} titles above {width} "
            "columns. Give each column one title, with the same delimiter as the numbers."
        )
    if {"file", "label"} <= {name.lower() for name in names}:
        raise InputError(f"{path} is a labels CSV, not a recording. Leave it out here.")
    titles = [" ".join(row) for row in others if row is not names]
    rate_hz = next((_rate_hz(match) for title in titles if (match := _RATE.search(title))), None)
    file_unit = next((m[1] or m[2] for title in titles if (m := _UNIT.search(title))), None)

    columns = []
    for index, kind in enumerate(layout.kinds):
        name, unit = split_title(names[index] if index < len(names) else "")
        if name and re.search(r"(?i)^freq", name):
            raise InputError(
                f"{path} has a column {name!r}, so it holds a spectrum. "
                "Export the time waveform instead."
            )
        if index < len(units) and not _UNITS_ROW_LABEL.fullmatch(units[index]):
            unit = stated_unit(units[index]) or unit
        if kind == "clock":
            name, unit = "time", "s"
        elif unit is None and (quantity := _OTHER_QUANTITY.fullmatch(name or "")):
            unit = f"units of {quantity[1].lower()}"
        elif unit is None and _are_counts([row[index] for row in layout.sample]):
            unit = COUNTS
        is_number = name is not None and name.isdigit()
        columns.append(Column(None if is_number else name, unit, rate_hz))
    return Header(columns, file_unit and stated_unit(file_unit))


def _join_brackets(row: Row) -> Row:
    """Between blanks, `time (s) de (g)` is two titles."""
    if len(row) > 1 and all(cell[:1] in "([" for cell in row):
        return row
    joined: Row = []
    for cell in row:
        if joined and cell[:1] in "([":
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _is_units_row(row: Row, above: Row, width: int) -> bool:
    if _UNITS_ROW_LABEL.fullmatch(row[0]):
        return len(row) == width > 2 or (len(row) == width and is_unit(row[-1]))
    cells = [unit for cell in row if (unit := stated_unit(cell))]
    known = [cell for cell in cells if is_unit(cell)]
    has_ours = any(g_per(cell) or seconds_per(cell) for cell in known)
    is_likely = has_ours and (2 * len(known) > len(cells) or len(above) == len(row) == width > 2)
    return len(row) <= width and bool(cells) and (len(known) == len(cells) or is_likely)


def _names(rows: list[Row], width: int, widest: int) -> Row:
    """The last row that has a title for each column."""
    for row in reversed(rows):
        if _RATE.search(" ".join(row)) or any(re.search("[:=]( |$)|=", cell) for cell in row[:1]):
            continue
        if width <= len(row) <= widest or (
            len(row) == width + 1 > 2 and row[-1].lower() == "comment"
        ):
            return row
        if width == 1 and row is rows[-1] and split_title(" ".join(row))[1]:
            return [" ".join(row)]
    return []


def _unplaced_unit(row: Row) -> str | None:
    """A unit other than g that would be lost if this row were skipped as a title."""
    units = (split_title(cell)[1] for cell in row)
    return next((unit for unit in units if unit and (g_per(unit) or 1) != 1), None)


def _rate_hz(match: re.Match[str]) -> float:
    return float(match["rate"]) * (1000 if match["before"] or match["after"] else 1)


def _are_counts(cells: Row) -> bool:
    whole = [abs(int(cell)) for cell in cells if re.fullmatch(r"[-+]?\d{1,18}", cell)]
    return len(whole) == len(cells) and max(whole) > _LARGEST_WHOLE_G
