"""The status of the signal as a whole, as against that of each channel."""

from dataclasses import dataclass

from agent.readings import Event, SensorStatus
from firmware_bridge.reconnect import SourceNotice

_PATIENCE_S = 10.0
_PATIENCE_MEASUREMENTS = 3
_LONGEST_STEP_S = 2.0


@dataclass(frozen=True, slots=True)
class Condition:
    status: SensorStatus
    message: str
    """What was found; then, after a full stop, the mend."""
    usable: bool

    @property
    def evidence(self) -> str:
        return self.message.partition(". ")[0].rstrip(".")

    @property
    def advice(self) -> str:
        return self.message.partition(". ")[2] or "Nothing to do."


_SOUND = Condition("ok", "measurements are complete again.", usable=True)
_STARVED = Condition(
    "failure",
    "no unbroken stretch of signal is long enough for a measurement."
    " Check the sensor's cable, the baud rate and the load on this device.",
    usable=False,
)


class SignalStatus:
    """Merges the source's notices with what only analysis can see: a signal that does not fit the
    model, or one so broken up that it never fills a measurement.
    """

    def __init__(self) -> None:
        self.condition = _SOUND
        self.misfit: str | None = None
        """Why the latest samples were refused."""
        self._notice: SourceNotice | None = None
        self._unmeasured_s = 0.0

    def update(
        self, notice: SourceNotice | None, measured: bool, passed_s: float, measurement_s: float
    ) -> Event | None:
        """The event of a change. `notice` is the source's latest word, if it has come with one."""
        is_news = notice is not None and notice is not self._notice
        self._notice = notice = notice or self._notice
        has_failed = notice is not None and notice.status == "failure"
        if measured or has_failed:
            self._unmeasured_s = 0.0
        else:
            # A process that was not running has not waited for the sensor.
            self._unmeasured_s += min(passed_s, _LONGEST_STEP_S)
        if has_failed:
            self.misfit = None

        before = self.condition
        if self.misfit:
            self.condition = Condition("out_of_spec", self.misfit, usable=False)
        elif self._unmeasured_s > _PATIENCE_S + _PATIENCE_MEASUREMENTS * measurement_s:
            self.condition = _STARVED
        elif notice and (is_news or (not before.usable and notice.status != "ok")):
            self.condition = Condition(notice.status, notice.message, usable=not has_failed)
        elif not before.usable and measured:
            self.condition = _SOUND
        if self.condition == before:
            return None
        return Event(
            channel=None,
            kind="sensor",
            previous=before.status,
            to=self.condition.status,
            evidence=self.condition.evidence,
            advice=self.condition.advice,
        )
