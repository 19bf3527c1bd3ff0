"""A sensor's status over time."""

from collections import deque

from agent.readings import Event, SensorStatus
from agent.verdict.sensor import Finding

_GAP_MEMORY = 60
_GAPS_TOO_MANY = 3


class GapWatch:
    """One gap costs a measurement and harms nothing; gaps that keep coming need a look."""

    def __init__(self) -> None:
        self._gaps: deque[bool] = deque(maxlen=_GAP_MEMORY)

    def finding(self, after_gap: bool) -> Finding | None:
        self._gaps.append(after_gap)
        if (count := sum(self._gaps)) < _GAPS_TOO_MANY:
            return None
        return Finding(
            None,
            "maintenance",
            f"samples were lost before {count} of the last {len(self._gaps)} measurements",
            "Check the cable, the baud rate and the load on this device.",
        )


class SensorHistory:
    """Holds a passing sensor fault for a while, so that its status does not flicker."""

    def __init__(self, hold_s: float) -> None:
        self.status: SensorStatus = "ok"
        self._hold_s = hold_s
        self._held: Finding | None = None
        self._left_s = 0.0

    def settle(self, finding: Finding | None, seconds: float) -> Finding | None:
        self._left_s -= seconds
        if finding is not None:
            self._held = finding if finding.level is None else None
            self._left_s = self._hold_s
            return finding
        return self._held if self._left_s > 0 else None

    def change(self, channel: str | None, finding: Finding | None) -> list[Event]:
        """The event of a new status, if it is one. A pause is not the sensor's doing."""
        status = "ok" if finding is None else finding.sensor
        if status in (self.status, "function_check"):
            return []
        previous, self.status = self.status, status
        trouble = finding if status != "ok" else None
        return [
            Event(
                channel=channel,
                kind="sensor",
                previous=previous,
                to=status,
                evidence=trouble.reason if trouble else "the signal is sound again",
                advice=trouble.advice if trouble else "Nothing to do.",
            )
        ]
