"""Measures a sensor's real sample rate against the host's monotonic clock.

Samples reach the host late, by a delay that bursts and a busy host make erratic, but never early.
Plotted as arrival time over sample count, they all lie on or above a line whose slope is the sample
period. So the period is read off the lower convex hull of those points, which no late arrival can
move. It counts only if the hull is straight across its middle third: a backlog at the start or a
stall at the end bends it, and then the meter waits.
"""

from bisect import bisect_left

from firmware_bridge.limits import MAX_RATE_HZ

_ROUND_S = 60.0
"""The hull starts afresh this often, to follow a clock that drifts with temperature."""
_SHORTEST_S = 3.0
_LATENCY_S = 0.2
"""Within a round, the sensor must gain or lose more than this before the meter believes it."""
_STRAIGHT = 0.004
_RESOLUTION = 0.0005
_NEGLIGIBLE = 0.002


class RateMeter:
    def __init__(self, stated_hz: float) -> None:
        self.stated_hz = stated_hz
        self.measured_hz: float | None = None
        """The real rate, once it is known to differ from the stated one. It changes rarely."""
        self._hull: list[tuple[int, float]] = []
        self._position = 0

    def skip(self, samples: int | None) -> None:
        """Account for lost samples; None if their number is unknown."""
        if samples is None:
            self._hull = []
        else:
            self._position += samples

    def count(self, samples: int, now_s: float) -> None:
        """These samples have arrived by now."""
        self._position += samples
        hull, position = self._hull, self._position
        while len(hull) > 1:
            (first, first_s), (second, second_s) = hull[-2:]
            if (second_s - first_s) * (position - first) < (now_s - first_s) * (second - first):
                break
            hull.pop()
        hull.append((position, now_s))

        span_s = now_s - hull[0][1]
        round_is_over = span_s >= _ROUND_S
        if rate_hz := self.fitted_hz():
            change = abs(rate_hz / (self.measured_hz or self.stated_hz) - 1)
            if change * span_s > _LATENCY_S or (round_is_over and change > _RESOLUTION):
                differs = abs(rate_hz / self.stated_hz - 1) > _NEGLIGIBLE
                self.measured_hz = min(float(f"{rate_hz:.5g}"), MAX_RATE_HZ) if differs else None
        if round_is_over:
            del hull[:-1]

    def fitted_hz(self) -> float | None:
        """The rate over this round so far, if the arrivals agree on one."""
        hull = self._hull
        if not hull or hull[-1][1] - hull[0][1] < _SHORTEST_S:
            return None
        start, span = hull[0][0], hull[-1][0] - hull[0][0]
        early = bisect_left(hull, (start + span / 3,))
        late = bisect_left(hull, (start + 2 * span / 3,))
        early_s, late_s = self._period_s(early - 1, early), self._period_s(late - 1, late)
        if early_s <= 0 or late_s / early_s - 1 > _STRAIGHT:
            return None
        return 1 / self._period_s(early - 1, late)

    def _period_s(self, first: int, last: int) -> float:
        (start, start_s), (end, end_s) = self._hull[first], self._hull[last]
        return (end_s - start_s) / (end - start)
