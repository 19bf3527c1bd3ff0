"""Lengths of time as people read and type them."""

import re

from firmware_bridge.errors import InputError

_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*(s|min|m|h|d)\s*"


def spoken(seconds: float) -> str:
    """`45 s`, `12 min`, `3.5 h` or `7 days`."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 3570:
        return f"{seconds / 60:.0f} min"
    if seconds < 2 * 86_400:
        return f"{round(seconds / 3600, 1):g} h"
    return f"{round(seconds / 86_400, 1):g} days"


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `30m`, `1.5h`, `2d` or `1h30m`."""
    if not re.fullmatch(f"(?:{_PART})+", text.strip()):
        raise InputError(f"{text!r} is no length of time. Write it as 90s, 30m, 2h or 1d.")
    return sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_PART, text))
