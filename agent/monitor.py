"""Blocks in, readings out. The monitor does no I/O and has no clock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from msgspec.structs import replace as amend

from agent.dsp.overall import overall
from agent.measurements import Cutter, Measurement
from agent.models.bundle import Bundle
from agent.models.loaded import LoadedModels, load_models, untrained
from agent.outcome import Outcome
from agent.reading_fields import measured_fields
from agent.readings import STANDING_CODES, Fault, Level, Reading, SensorStatus, Standing
from agent.setup import DEFAULT_SECONDS, ChannelSetup, Setup
from agent.signals import Signals
from agent.verdict.channel import ChannelVerdict, Evidence
from agent.verdict.liveness import Liveness
from agent.verdict.sensor import Finding
from agent.verdict.sensor_status import GapWatch, SensorHistory
from agent.verdict.speed import SpeedLimit, SpeedWatch
from agent.verdict.stretches import why_blind
from firmware_bridge.errors import InputError
from firmware_bridge.source import SampleBlock


class Monitor:
    """Watches every channel of one machine. `standing` restores levels from an earlier run."""

    models: LoadedModels

    def __init__(
        self,
        setup: Setup,
        bundle: Bundle | None = None,
        standing: Mapping[str, Standing] | None = None,
    ) -> None:
        self.setup = setup
        self.speed_problem: str | None = None
        """Why the blocks carry no speed, where it is measured."""
        self._restored = dict(standing or {})
        self._pause: Finding | None = None
        self._layout: tuple[float, int] | None = None
        self._cutter = Cutter()
        self._speed = SpeedWatch(setup.speed_is_measured)
        self._liveness = Liveness(setup.speed_is_measured)
        self._gaps = GapWatch()
        self._source = SensorHistory(0.0)
        self._channels: tuple[ChannelSetup, ...] = ()
        self._verdicts: list[ChannelVerdict] = []
        self._sensors: list[SensorHistory] = []
        self.switch(bundle)

    @property
    def channel_names(self) -> tuple[str, ...]:
        """Empty until the config, a bundle or the first block has said how many there are."""
        return tuple(channel.name for channel in self._channels)

    @property
    def standing(self) -> dict[str, Standing]:
        levels = {verdict.name: verdict.persistence.standing for verdict in self._verdicts}
        return {name: level for name, level in levels.items() if level is not None}

    @property
    def seconds(self) -> float:
        """The length of a measurement."""
        return self._cutter.seconds

    @property
    def diagnosis_off(self) -> str | None:
        """Why no failing part can be named on some channel, or None."""
        if self._cutter.rpm is None and not self.setup.speed_is_measured:
            return "the shaft speed is not given"
        pairs = zip(self.channel_names, self.models.channels, strict=True)
        lacking = [name for name, models in pairs if models.orders is None]
        if lacking or not (self._channels or self.setup.every_channel.orders):
            return "no bearing is given" + (f" for channel {', '.join(lacking)}" if lacking else "")
        rpm, scope = self._cutter.rpm, self.models.scope
        rate_hz = self._layout[0] if self._layout else scope and scope.rate_hz
        if not (rpm and rate_hz):
            return None
        bearings = (models.orders for models in self.models.channels if models.orders)
        causes = (why_blind(orders, rpm, self.seconds, rate_hz) for orders in bearings)
        return next(filter(None, causes), None)

    def switch(self, bundle: Bundle | None, learning: Collection[str] = ()) -> None:
        """Change the model between two blocks. If the new one fails, the old one stays.

        Channels named in `learning` ignore the bundle.
        """
        setup, scope = self.setup, bundle.scope if bundle else None
        if scope is None:
            count = len(setup.channels or self._channels)
            channels = setup.channel_setups(count, self.channel_names)
        else:
            if self._layout:
                scope.check_input(*self._layout, "the sensor")
            elif setup.channels:
                scope.check_input(scope.rate_hz, len(setup.channels), "the config")
            names = [channel.name for channel in scope.channels]
            channels = setup.channel_setups(len(names), names)
        untaught = [index for index, channel in enumerate(channels) if channel.name in learning]
        self._adopt(channels, load_models(bundle, channels, untaught))
        self._cutter.seconds = setup.seconds or (scope.seconds if scope else DEFAULT_SECONDS)
        if not setup.speed_is_measured:
            self._cutter.rpm = setup.rpm or (scope.fixed_rpm if scope else None)

    def restore(self, standing: Mapping[str, Standing]) -> None:
        """Take up the levels of an earlier run, before the first block."""
        self._restored = dict(standing)
        self._verdicts, self._sensors = [], []
        self._adopt(self._channels, self.models)

    def relearn(self, names: Collection[str]) -> None:
        """After a repair: these channels forget their models and their standing levels."""
        models = list(self.models.channels)
        for index, channel in enumerate(self._channels):
            if channel.name in names:
                models[index] = untrained(channel, models[index].orders)
                self._verdicts[index] = ChannelVerdict(channel.name, self.setup.confirm_s, None)
        self._restored = {name: to for name, to in self._restored.items() if name not in names}
        self.models = replace(self.models, channels=tuple(models))

    def hold(self, reason: str | None) -> None:
        """Suspend verdicts, for the given reason; None resumes them."""
        self._pause = Finding("unknown", "function_check", reason, "") if reason else None

    def push(self, block: SampleBlock, origin: str = "the sensor") -> list[Outcome]:
        """`origin` names the block's source in the error for a signal that does not fit."""
        layout = (block.rate_hz, len(block.samples_g))
        if layout != self._layout:
            self._accept(*layout, origin)
            self._layout = layout
        return [self._judge(each, live=not block.replay) for each in self._cutter.push(block)]

    def no_signal(self, reason: str, sensor: SensorStatus = "failure") -> Outcome:
        """Every channel is `unknown`; the standing levels stay."""
        finding = Finding("unknown", sensor, reason, "Check the sensor and its cable.")
        verdicts = self._verdicts or [
            ChannelVerdict(name, 0.0, self._restored.get(name)) for name in self._restored or ["1"]
        ]
        readings = tuple(self._reading(verdict, "unknown", sensor, reason) for verdict in verdicts)
        return Outcome(None, readings, tuple(self._source.change(None, finding)))

    def _accept(self, rate_hz: float, count: int, origin: str) -> None:
        if self.models.scope:
            self.models.scope.check_input(rate_hz, count, origin)
        elif count != len(self._channels):
            try:
                channels = self.setup.channel_setups(count)
            except InputError as cause:
                raise InputError(f"{origin} does not fit: {cause}") from cause
            self._adopt(channels, load_models(None, channels))

    def _adopt(self, channels: tuple[ChannelSetup, ...], models: LoadedModels) -> None:
        """Channels keep their memory by position, also when a bundle renames them."""
        confirm_s, count = self.setup.confirm_s, len(channels)
        self._restored.update(self.standing)
        del self._verdicts[count:], self._sensors[count:]
        for verdict, channel in zip(self._verdicts, channels, strict=False):
            verdict.name = channel.name
        for channel in channels[len(self._verdicts) :]:
            standing = self._restored.get(channel.name)
            self._verdicts.append(ChannelVerdict(channel.name, confirm_s, standing))
            self._sensors.append(SensorHistory(confirm_s))
        self._channels, self.models = channels, models

    def _judge(self, measurement: Measurement, live: bool) -> Outcome:
        models, signals = self.models, Signals(measurement)
        figures = [overall(samples) for samples in measurement.samples_g]
        findings = self._liveness.inspect(signals, figures, models.channels, live)
        gaps = self._gaps.finding(measurement.after_gap)
        learned_rpm = models.scope.rpm_range if models.scope else None
        limit = self._speed.limit(measurement, learned_rpm, self.speed_problem)
        can_weigh = self._pause is None and (limit is None or limit.allows_diagnosis)

        events = self._source.change(None, gaps)
        evidence, steady, rose = [], [], False
        for index, (verdict, channel) in enumerate(
            zip(self._verdicts, models.channels, strict=True)
        ):
            finding = findings[index]
            steady.append(can_weigh and finding is None)
            weighed = Evidence()
            if can_weigh and not (finding and finding.level):
                weighed = channel.weigh(signals, index, health_applies=limit is None)
                rose |= verdict.judge(channel, weighed, measurement.seconds)
            elif channel.diagnoser and (self._pause or (finding and finding.level)):
                channel.diagnoser.reset()  # The bearing or the sensor may be changed meanwhile.
            evidence.append(weighed)
        if self._pause is None and any(not (each and each.level) for each in findings):
            events += self._speed.change(limit)

        faults = self._faults(evidence, findings)
        fields = measured_fields(self.setup, models, signals, figures, evidence)
        readings = []
        for index, (verdict, sensor) in enumerate(zip(self._verdicts, self._sensors, strict=True)):
            finding = self._pause or sensor.settle(findings[index], measurement.seconds)
            level, reason = self._level(index, finding, limit)
            fault, source = faults[index]
            events += sensor.change(verdict.name, finding)
            events += verdict.changes(level, finding, fault, source)
            trouble = finding or gaps
            reading = self._reading(verdict, level, trouble.sensor if trouble else "ok", reason)
            readings.append(amend(reading, fault=fault, source_channel=source, **fields[index]))
        orders = tuple(channel.orders for channel in models.channels)
        return Outcome(measurement, tuple(readings), tuple(events), rose, tuple(steady), orders)

    def _level(
        self, index: int, finding: Finding | None, limit: SpeedLimit | None
    ) -> tuple[Level, str | None]:
        verdict = self._verdicts[index]
        has_model = self.models.channels[index].health is not None
        if finding and finding.level:
            return finding.level, finding.reason
        if verdict.persistence.is_raised:
            assert verdict.persistence.standing is not None
            suspended = f"; {limit.reason}" if limit else ""
            return verdict.persistence.standing, verdict.reason + suspended
        if not has_model:
            return "learning", limit.reason if limit else "there is no model for this channel yet"
        return ("unknown", limit.reason) if limit else ("normal", None)

    def _faults(
        self, evidence: Sequence[Evidence], findings: Sequence[Finding | None]
    ) -> list[tuple[Fault | None, str | None]]:
        """Each channel's fault, and the channel where that fault is strongest."""
        named: list[Fault | None] = []
        strongest: dict[Fault, tuple[float, str]] = {}
        for verdict, weighed, finding in zip(self._verdicts, evidence, findings, strict=True):
            now = weighed.diagnosis.fault if weighed.diagnosis else None
            fault = None if self._pause or (finding and finding.level) else now or verdict.fault
            named.append(fault)
            if fault is not None:
                strength = weighed.diagnosis.strength if weighed.diagnosis and now else -1e9
                if fault not in strongest or strength > strongest[fault][0]:
                    strongest[fault] = (strength, verdict.name)
        return [(fault, strongest[fault][1] if fault else None) for fault in named]

    def _reading(
        self, verdict: ChannelVerdict, level: Level, sensor: SensorStatus, reason: str | None
    ) -> Reading:
        standing = verdict.persistence.standing
        return Reading(
            device=self.setup.device or "",
            channel=verdict.name,
            model=self.models.id,
            level=level,
            standing=standing,
            standing_code=STANDING_CODES[standing] if standing else None,
            reason=reason,
            sensor=sensor,
        )
