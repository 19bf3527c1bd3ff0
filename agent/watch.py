"""One turn of the service's loop: a portion of signal in; readings, events and log lines out.

It has no threads, and the monotonic time comes from the caller.
"""

import logging
from dataclasses import replace

import msgspec

from agent import __version__, control
from agent.commissioning.changes import apply, open_monitor
from agent.commissioning.commission import Commission
from agent.commissioning.learner import Learner
from agent.config import Config
from agent.durations import spoken
from agent.journal import NOTICE, Journal, Line, describe, level_of
from agent.log_lines import channel_summary, diagnosis_off, lasting_troubles, mode_lines, summary
from agent.models.runtime import runtime_name
from agent.monitor import Monitor
from agent.outcome import Outcome
from agent.outputs.publisher import Publisher
from agent.outputs.status import AgentStatus
from agent.readings import Event, Reading
from agent.ring import Portion, Ring
from agent.signal_status import SignalStatus
from agent.snapshot import Snapshot, fingerprint
from firmware_bridge.errors import InputError

START_S = 60.0
"""A signal that does not fit within this time is wrong config; later, it is the sensor's fault."""
SUMMARY_EVERY_S = 6 * 3600.0
_REPORT_EVERY_S = 5.0
_CHECKPOINT_EVERY_S = 600.0
_CAUGHT_UP_S = 300.0

log = logging.getLogger(__name__)


class Watch:
    """`next_step` is what the technician does once the baseline is complete.

    With `waits`, a signal that does not fit is reported and never fatal: a sensor may babble at
    boot, and systemd would not start the agent again.
    """

    def __init__(
        self,
        config: Config,
        publisher: Publisher,
        next_step: str,
        now_s: float,
        *,
        waits: bool = False,
    ) -> None:
        self._refuses_until_s = now_s if waits else now_s + START_S
        self._publisher = publisher
        self._fingerprint = fingerprint(config)
        self._commission = Commission(config)
        self._monitor = open_monitor(config.monitor_setup(), self._commission)
        self._monitor.restore(publisher.standing(self._monitor.channel_names))
        self._learner = Learner(self._commission.baseline, next_step)
        self._signal = SignalStatus()
        self._journal = Journal()
        self.ring = Ring(self._monitor.seconds)
        self._readings: tuple[Reading, ...] = ()
        self._has_measured = self._was_refused = False
        self._gaps = self._shed = 0
        self._shed_at_s: float | None = None
        self._diagnosis_off: str | None = None
        self._started_s = self._now_s = self._summed_s = self._checkpointed_s = now_s
        self._reported_s = -_REPORT_EVERY_S
        self._commission.checkpoint()
        log.log(NOTICE, "bearingwatch %s started.", __version__)
        for line in mode_lines(self._commission, self._monitor, config):
            line.write()
        self._note_diagnosis(self._monitor.diagnosis_off)

    def step(self, portion: Portion | None, now_s: float) -> None:
        """Call it at least once a second, with None when nothing has arrived."""
        passed_s, self._now_s = now_s - self._now_s, now_s
        if self._commission.state.pause and not self._commission.pause_left_s:
            self._announce(self._commission.end_pause())
        pause = self._commission.state.pause
        self._monitor.hold(pause.explanation if pause else None)
        self._monitor.speed_problem = self._publisher.speed().problem

        outcomes = self._analyse(portion) if portion and portion.blocks else []
        notice = portion.notice if portion else None
        if event := self._signal.update(notice, bool(outcomes), passed_s, self._monitor.seconds):
            self._announce(event)
        condition = self._signal.condition
        if not outcomes and not condition.usable:
            outcomes = [self._monitor.no_signal(condition.evidence, condition.status)]
        for outcome in outcomes:
            self._deliver(outcome)
        if now_s - self._reported_s >= _REPORT_EVERY_S:
            self._report()

    def change(self, change: control.Change) -> Event:
        monitor = self._monitor
        if isinstance(change, control.Deploy) and self._signal.misfit:
            monitor = Monitor(monitor.setup, None, monitor.standing)
        event = apply(change, self._commission, monitor, self._publisher)
        self._monitor, self.ring.seconds = monitor, monitor.seconds
        self._announce(event)
        return event

    def snapshot(self) -> Snapshot:
        commission, condition = self._commission, self._signal.condition
        model = self._monitor.models.id
        return Snapshot(
            version=__version__,
            uptime_s=self._now_s - self._started_s,
            agent=AgentStatus(
                model=model,
                runtime=runtime_name() if model else None,
                sensor=condition.status,
                sensor_problem=None if condition.status == "ok" else condition.message,
                diagnosis_off=self._monitor.diagnosis_off,
                learning_progress=(
                    int(commission.baseline.share * 100) / 100 if commission.is_learning else None
                ),
                paused=commission.state.pause is not None,
                gaps=self._gaps,
                dropped_samples=self.ring.shed_samples,
                shed_measurements=self.ring.shed_measurements,
            ),
            outputs=self._publisher.state(),
            readings=self._readings,
            baseline=commission.baseline.progress,
            baseline_waits=self._learner.waits if commission.is_learning else None,
            speed_problem=self._monitor.speed_problem,
            config=self._fingerprint,
        )

    @property
    def headline(self) -> str:
        return channel_summary(self._readings)

    def finish(self) -> None:
        """Leave no reading behind that passes for current."""
        outcome = self._monitor.no_signal("the agent has stopped", "function_check")
        self._publisher.set_status(self.snapshot().agent)
        self._publisher.submit(replace(outcome, events=()))
        self._commission.checkpoint()

    def _analyse(self, portion: Portion) -> list[Outcome]:
        first, *rest = portion.blocks
        self._gaps += first.gap
        # A flicker in the signal's layout proves nothing about the config.
        is_lasting = first.replay or portion.seconds >= self._monitor.seconds / 2
        if is_lasting:
            self._commission.note_signal(first.rate_hz, len(first.samples_g))
        try:
            outcomes = self._monitor.push(replace(first, gap=True) if self._was_refused else first)
        except InputError as misfit:
            if self._commission.needs_no_model and self._monitor.models.id:
                self._monitor = Monitor(self._monitor.setup, None, self._monitor.standing)
                self.ring.seconds = self._monitor.seconds
                return self._analyse(portion)
            if is_lasting and not self._has_measured and self._now_s < self._refuses_until_s:
                raise self._commission.with_way_out(misfit) from misfit
            self._signal.misfit, self._was_refused = str(misfit), True
            return []
        self._signal.misfit, self._was_refused = None, False
        for block in rest:
            outcomes += self._monitor.push(block)
        return outcomes

    def _deliver(self, outcome: Outcome) -> None:
        condition = self._signal.condition
        readings = outcome.readings
        if condition.status != "ok":
            readings = tuple(
                msgspec.structs.replace(each, sensor=condition.status)
                if each.sensor == "ok"
                else each
                for each in readings
            )
        # What concerns the signal as a whole has been told already, with its real cause.
        events = tuple(each for each in outcome.events if each.channel or each.kind != "sensor")
        outcome = replace(outcome, readings=readings, events=events)
        self._readings = readings
        self._publisher.submit(outcome)
        if outcome.measurement and not self._has_measured:
            self._has_measured = True
            log.info("first readings: %s.", self.headline)
        for event in events:
            self._log(event, is_urgent=outcome.rose)
        if self._commission.is_learning:
            is_sound = condition.usable and condition.status != "out_of_spec"
            problem = None if is_sound else f"sensor {condition.status}"
            for event in self._learner.offer(outcome, self._monitor, problem):
                self._announce(event)

    def _announce(self, event: Event) -> None:
        if not (event.kind == "sensor" and event.previous == event.to == "ok"):
            self._publisher.emit(event)
        self._log(event, is_urgent=event.kind not in ("sensor", "baseline"))
        self._publisher.set_status(self.snapshot().agent)

    def _log(self, event: Event, is_urgent: bool) -> None:
        health = next(
            (each.health for each in self._readings if each.channel == event.channel), None
        )
        level = logging.WARNING if event.kind == "fault" else level_of(event.to)
        line = Line(level, describe(event, health), event.channel)
        if is_urgent:
            line.write()
        else:
            self._journal.change(line, event.kind, self._now_s)

    def _report(self) -> None:
        now_s = self._reported_s = self._now_s
        self._note_overload()
        snapshot = self.snapshot()
        self._publisher.set_status(snapshot.agent)
        self._note_diagnosis(snapshot.agent.diagnosis_off)
        self._journal.remind(lasting_troubles(snapshot, self._shed_at_s is not None), now_s)
        if now_s - self._summed_s >= SUMMARY_EVERY_S:
            self._summed_s = now_s
            log.info("%s", summary(snapshot))
        if now_s - self._checkpointed_s >= _CHECKPOINT_EVERY_S:
            self._checkpointed_s = now_s
            self._commission.checkpoint()

    def _note_diagnosis(self, off: str | None) -> None:
        """A new model may bring the bearings, and the sensor may turn out too slow."""
        if off != self._diagnosis_off:
            self._diagnosis_off = off
            if off:
                log.warning("%s", diagnosis_off(off))
            else:
                log.log(NOTICE, "diagnosis is on.")

    def _note_overload(self) -> None:
        shed = self.ring.shed_measurements
        if shed > self._shed:
            if self._shed_at_s is None:
                log.warning(
                    "overload: analysis fell behind, and %d measurements were skipped to stay"
                    " current. Check what else runs on this device, or lower the sample rate.",
                    shed - self._shed,
                )
            self._shed, self._shed_at_s = shed, self._now_s
        elif self._shed_at_s is not None and self._now_s - self._shed_at_s >= _CAUGHT_UP_S:
            self._shed_at_s = None
            log.log(NOTICE, "overload over: nothing was skipped for %s.", spoken(_CAUGHT_UP_S))
