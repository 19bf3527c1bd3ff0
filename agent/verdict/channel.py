"""One channel's verdict: its evidence, its standing level, and the events of their changes."""

from collections import deque
from dataclasses import dataclass

from agent.bearings import FaultOrders
from agent.models.bundle import RunningSignature
from agent.models.health import HealthModel
from agent.readings import STANDING_CODES, Event, EventKind, Fault, Level, Standing
from agent.setup import Thresholds
from agent.signals import Signals
from agent.verdict.advice import advice
from agent.verdict.diagnosis import Diagnoser, Diagnosis
from agent.verdict.levels import ENTER_MEASUREMENTS, Persistence
from agent.verdict.sensor import Finding

_HEALTH_MARGIN = 0.05
"""A level is only left once health is this far above its threshold."""
_ENVELOPE_MARGIN = 0.7


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the models made of one measurement; None where one had nothing to say."""

    health: float | None = None
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True, slots=True)
class ChannelModels:
    orders: FaultOrders | None
    thresholds: Thresholds
    stopped_below_g: float
    health: HealthModel | None
    diagnoser: Diagnoser | None
    signature: RunningSignature | None = None

    def weigh(self, signals: Signals, index: int, *, health_applies: bool) -> Evidence:
        has_speed = signals.measurement.rpm is not None
        return Evidence(
            self.health.assess(signals, index) if self.health and health_applies else None,
            self.diagnoser.update(signals, index) if self.diagnoser and has_speed else None,
        )

    def level_of(self, health: float) -> Standing:
        assert self.health is not None
        warning_below = self.thresholds.warning_below or self.health.warning_below
        usual_alarm_below = min(self.health.alarm_below, 0.75 * warning_below)
        if health < (self.thresholds.alarm_below or usual_alarm_below):
            return "alarm"
        return "warning" if health < warning_below else "normal"


class ChannelVerdict:
    """The memory of one channel. It outlives a change of model."""

    def __init__(self, name: str, confirm_s: float, standing: Standing | None) -> None:
        self.name = name
        self.persistence = Persistence(confirm_s, standing)
        self.fault: Fault | None = None
        """The part named for the standing level; it stays through a lapse in the evidence."""
        self._last_evidence = "it was raised before the agent last started"
        self._is_indicated = False
        self._recent_faults: deque[Fault | None] = deque(maxlen=ENTER_MEASUREMENTS)
        self._told_level: Level | None = standing
        self._told_fault: Fault | None = None

    @property
    def reason(self) -> str:
        """Why the level is raised."""
        if self._is_indicated:
            return self._last_evidence
        return f"no evidence just now, but the level holds until that lasts ({self._last_evidence})"

    def judge(self, models: ChannelModels, evidence: Evidence, seconds: float) -> bool:
        """Move the standing level by one measurement's evidence. True if it rose."""
        health, diagnosis = evidence.health, evidence.diagnosis
        persistence = self.persistence
        by_health: Standing = "normal" if health is None else models.level_of(health)
        named = diagnosis if diagnosis is not None and diagnosis.raises else None
        indicated = "warning" if named and by_health == "normal" else by_health

        before = persistence.standing or "normal"
        persistence.update(indicated, self._supported(models, evidence), seconds)

        self._recent_faults.append(named.fault if named else None)
        if not persistence.is_raised:
            self.fault = None
        elif named and named.fault:
            is_settled = self._recent_faults.count(named.fault) == ENTER_MEASUREMENTS
            self.fault = named.fault if is_settled or self.fault is None else self.fault
        self._is_indicated = indicated != "normal"
        if self._is_indicated:
            self._last_evidence = self._explain(by_health, health, diagnosis)
        return STANDING_CODES[persistence.standing or "normal"] > STANDING_CODES[before]

    def changes(
        self, level: Level, finding: Finding | None, fault: Fault | None, source: str | None
    ) -> list[Event]:
        """Events for what differs from what was last told. `unknown` is told by its cause."""
        if level == "unknown":
            return []
        raised = level in ("warning", "alarm")
        if level == "stopped" and finding is not None:
            evidence, todo = finding.reason, finding.advice
        elif self._is_indicated and not raised:
            evidence = f"the machine runs, with signs that are not confirmed yet: {self.reason}"
            todo = "If they last, a warning or an alarm will follow."
        else:
            evidence = self.reason if raised else _QUIET_EVIDENCE[level]
            todo = advice(level, fault, source if source != self.name else None)

        def event(kind: EventKind, previous: str | None, to: str | None) -> Event:
            return Event(
                channel=self.name,
                kind=kind,
                previous=previous,
                to=to,
                evidence=evidence,
                advice=todo,
            )

        events = []
        is_quiet_start = self._told_level is None and level in _QUIET_EVIDENCE
        if level != self._told_level and not is_quiet_start:
            events.append(event("level", self._told_level, level))
        elif raised and self.fault not in (None, self._told_fault):
            events.append(event("fault", self._told_fault, self.fault))
        self._told_level, self._told_fault = level, self.fault
        return events

    def _supported(self, models: ChannelModels, evidence: Evidence) -> Standing | None:
        health, diagnosis = evidence.health, evidence.diagnosis
        if health is not None:
            level = models.level_of(health - _HEALTH_MARGIN)
        elif models.health is None and diagnosis and self.persistence.standing == "warning":
            # With no model the envelope alone can end a warning, but it cannot vouch for health.
            level = "normal"
        else:
            return None
        lingers = diagnosis is not None and (diagnosis.raises or diagnosis.score > _ENVELOPE_MARGIN)
        return "warning" if lingers and level == "normal" else level

    def _explain(self, by_health: Standing, health: float | None, found: Diagnosis | None) -> str:
        fallen = f"health fell to {health:.2f}" if by_health != "normal" else None
        if found is not None and (found.raises or found.fault):
            return f"{found.evidence}; {fallen}" if fallen else found.evidence
        if self.fault is not None:
            return f"{fallen}, after signs of {self.fault.replace('_', ' ')} damage"
        return f"the vibration has changed and the cause is not identified: {fallen}"


_QUIET_EVIDENCE: dict[Level, str] = {
    "normal": "the machine runs, and its vibration is as in the baseline",
    "learning": "the machine runs, and there is no model to judge it by yet",
}
