"""A pause that ends on time across restarts, reboots and jumps of the wall clock."""

import time
from functools import cache
from pathlib import Path

import msgspec

MAX_PAUSE_S = 14 * 86_400


class Pause(msgspec.Struct, frozen=True, kw_only=True):
    """`remaining_s` were left at a moment that is noted on both clocks."""

    remaining_s: float
    reason: str
    boot_id: str
    monotonic_s: float
    unix_s: float

    @classmethod
    def begin(cls, seconds: float, reason: str) -> "Pause":
        return cls(
            remaining_s=seconds,
            reason=reason,
            boot_id=_boot_id(),
            monotonic_s=time.monotonic(),
            unix_s=time.time(),
        )

    @property
    def explanation(self) -> str:
        return "verdicts are paused" + (self.reason and f": {self.reason}")

    def left_s(self) -> float:
        """Only a reboot makes the wall clock count, and then it can only shorten the pause."""
        if self.boot_id == _boot_id():
            passed_s = time.monotonic() - self.monotonic_s
        else:
            passed_s = time.time() - self.unix_s
        return max(self.remaining_s - max(passed_s, 0.0), 0.0)

    def renewed(self) -> "Pause":
        """The same pause, noted now."""
        return Pause.begin(self.left_s(), self.reason)


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
