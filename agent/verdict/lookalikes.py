"""Lines that stand where a bearing's could, but belong to the shaft or to the mains.

Looseness, rubs, vanes and gears beat at whole multiples of the shaft's speed, and a motor's
magnetic pull at twice the mains frequency. A bearing's orders are not whole, which tells them apart.
"""

import statistics
from collections import deque

from agent.dsp.envelope import Envelope
from agent.dsp.shaft import refined_rpm
from agent.verdict.combs import AVERAGED

SLIP = 0.025
"""How far a real bearing's lines stray from its kinematic orders."""
LOCK_SHARE = 0.003
"""Frequencies closer than this share, plus half a line, cannot be told apart."""
_MAINS_BEATS_HZ = (100.0, 120.0)


class Lookalikes:
    """Follows the true speed over recent measurements. Orders are per turn at the stated speed."""

    def __init__(self) -> None:
        self._stated_hz: deque[float] = deque(maxlen=AVERAGED)
        self._ratios: deque[float | None] = deque(maxlen=AVERAGED)
        self._true_ratio: float | None = None
        self._line_hz = 1.0

    def add(self, envelope: Envelope, channel: int, rpm: float) -> None:
        refined = refined_rpm(envelope, channel, rpm)
        self._stated_hz.append(rpm / 60)
        self._ratios.append(refined and refined / rpm)
        seen = [ratio for ratio in self._ratios if ratio]
        self._true_ratio = statistics.median(seen) if 2 * len(seen) > len(self._ratios) else None
        self._line_hz = envelope.line_hz

    def allows(self, shift: float) -> bool:
        """Whether speed error and slip can move a comb by this factor.

        The stated speed stays a candidate: the line taken for the shaft's may be a neighbour's.
        """
        true = self._true_ratio
        return true is None or min(abs(shift - 1), abs(shift / true - 1)) <= SLIP

    def is_shaft(self, order: float) -> bool:
        shaft_hz = self._stated_hz[-1]
        return self._is_multiple(order * shaft_hz, shaft_hz * (self._true_ratio or 1))

    def is_mains(self, order: float) -> bool:
        """At any recent speed, because the line stays in the average after the speed has moved."""
        return any(
            self._is_multiple(order * shaft_hz, beat_hz)
            for shaft_hz in set(self._stated_hz)
            for beat_hz in _MAINS_BEATS_HZ
        )

    def _is_multiple(self, hz: float, base_hz: float) -> bool:
        nearest_hz = max(round(hz / base_hz), 1) * base_hz
        return abs(hz - nearest_hz) <= self._line_hz / 2 + LOCK_SHARE * hz
