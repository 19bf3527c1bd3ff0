"""The measuring side's one door to the store and the broker."""

import threading
import time
from collections.abc import Collection, Sequence

from msgspec.structs import asdict, replace

from agent import __version__
from agent.captures import Captures
from agent.config import Config
from agent.outcome import Outcome
from agent.outputs.clock import clock_synced
from agent.outputs.dialler import Dialler
from agent.outputs.formats import Format
from agent.outputs.json_format import JsonFormat
from agent.outputs.link import Link
from agent.outputs.logbook import Logbook
from agent.outputs.outbox import Outbox
from agent.outputs.security import read_password, tls_context
from agent.outputs.session import Parts
from agent.outputs.status import AgentStatus, OutputState, Status
from agent.readings import STANDING_CODES, Event, Reading, Standing, iso_time
from agent.speed import Speed, SpeedFollower

SHORTEST_PERIOD_S = 5.0
"""Without a signal, outcomes must be submitted at least this often."""
VALID_PERIODS = 3


class Publisher:
    """Thread-safe. No method but `stop` waits for the network; without `start` none is used."""

    def __init__(self, config: Config) -> None:
        self._config = config
        config.device.data_dir.mkdir(parents=True, exist_ok=True)
        self._logbook = Logbook(config.device.data_dir, int(config.store.max_mb * 1e6))
        self._outbox = Outbox(self._logbook)
        self._captures = Captures(config.device.data_dir / "captures", config.captures)
        self._speed = SpeedFollower(config.machine) if config.machine.speed_topic else None
        self._agent_status = AgentStatus()
        self._lock = threading.Lock()
        self._is_running = False
        self._published: object = None
        self._published_at = 0.0
        self._signal_s = 0.0
        parts = Parts(
            config.mqtt,
            self._choose_format(),
            self._outbox,
            self._status,
            self._captures.request,
            self._speed,
        )
        self._link = Link(parts, Dialler(config))

    def start(self) -> None:
        """Raises InputError if the password or a certificate cannot be read."""
        read_password(self._config.mqtt)
        tls_context(self._config.mqtt)
        with self._lock:
            self._is_running = True
            self._publish(self._withdrawn("the agent has restarted and has not measured yet"), ())
        self._link.start()

    def stop(self) -> None:
        """Flush, say farewell and close. Takes about 3 s at most, whatever the broker does."""
        with self._lock:
            if self._is_running:
                self._is_running = False
                self._publish(self._withdrawn("the agent has stopped"), ())
        self._link.stop()
        self._logbook.close()

    def standing(self, names: Sequence[str] = ()) -> dict[str, Standing]:
        """Given the channels' names in order, one that was renamed keeps its standing."""
        if names:
            self._retire_all_but(names)
        return self._logbook.counters.standing

    def forget_standing(self, channels: Collection[str]) -> None:
        counters = self._logbook.counters
        gone = [name for name in counters.standing if name not in counters.order]
        self._logbook.forget_standing(channels)
        self._retire([name for name in gone if name in channels])

    def submit(self, outcome: Outcome) -> tuple[Reading, ...]:
        """Returns the readings as they were published: none if they were not due."""
        with self._lock:
            seconds = outcome.measurement.seconds if outcome.measurement else 0.0
            readings: list[Reading] = []
            if self._is_due(outcome.readings, seconds):
                readings += outcome.readings
                if outcome.measurement:
                    self._retire_all_but([reading.channel for reading in readings])
            # First, so that no crash leaves a stored rise without its waveform.
            capture = self._captures.push(outcome)
            events = (*outcome.events, capture) if capture else outcome.events
            return self._publish(readings, events, seconds)

    def emit(self, event: Event) -> None:
        self._publish((), [event])

    def set_status(self, status: AgentStatus) -> None:
        if status != self._agent_status:
            self._agent_status = status
            self._link.wake()

    def speed(self) -> Speed:
        return self._speed.latest() if self._speed else Speed(None, None)

    def state(self) -> OutputState:
        dropped = self._logbook.counters.dropped
        return OutputState(
            connected=self._link.is_connected,
            cause=self._link.cause,
            backlog=self._outbox.backlog,
            dropped_readings=dropped.readings,
            dropped_events=dropped.events,
            store_problem=self._logbook.problem,
        )

    def _choose_format(self) -> Format:
        config = self._config
        takes_commands = config.captures.allow_requests
        if config.sparkplug is None:
            return JsonFormat(config.device.id, takes_commands=takes_commands)
        from agent.outputs.sparkplug.node import EdgeNode

        return EdgeNode(config.sparkplug, config.device.id, self._logbook, takes_commands)

    def _is_due(self, readings: Sequence[Reading], signal_s: float) -> bool:
        every_s, now = self._config.mqtt.publish_every_s, time.monotonic()
        gist = [(r.channel, r.level, r.standing, r.fault, r.sensor, r.model) for r in readings]
        self._signal_s += signal_s
        # A signal that comes slower than the clock must not let the last reading go stale.
        patience_s = 2 * every_s if signal_s else every_s
        is_due = (
            gist != self._published
            or self._signal_s + signal_s / 2 > every_s
            or now - self._published_at >= patience_s
        )
        if is_due:
            self._published, self._published_at, self._signal_s = gist, now, 0.0
        return is_due

    def _retire_all_but(self, names: Sequence[str]) -> None:
        self._retire(self._logbook.take_order(names))

    def _retire(self, names: Sequence[str]) -> None:
        """A last reading for channels that nothing else will speak for."""
        standing = self._logbook.counters.standing
        reason = "the channel is no longer in use"
        self._publish([self._unknown(name, reason, standing.get(name)) for name in names], ())

    def _withdrawn(self, reason: str) -> list[Reading]:
        """`unknown` readings to replace retained ones that nothing else will."""
        channels = self._logbook.counters.channels
        return [
            self._unknown(name, reason, channel.standing)
            for name, channel in channels.items()
            if channel.measuring
        ]

    def _unknown(self, channel: str, reason: str, standing: Standing | None) -> Reading:
        return Reading(
            device=self._config.device.id,
            channel=channel,
            level="unknown",
            standing=standing,
            standing_code=STANDING_CODES[standing] if standing else None,
            reason=reason,
            sensor="function_check",
        )

    def _publish(
        self, readings: Sequence[Reading], events: Sequence[Event], seconds: float = 0.0
    ) -> tuple[Reading, ...]:
        if not (readings or events or self._logbook.has_notices):
            return ()
        period_s = max(self._config.mqtt.publish_every_s, seconds, SHORTEST_PERIOD_S)
        stamp = {
            "time": iso_time(time.time()),
            "time_synced": clock_synced(),
            "valid_for_s": round(VALID_PERIODS * period_s, 3),
        }
        entries = self._outbox.add([replace(reading, **stamp) for reading in readings], events)
        self._link.wake()
        return tuple(entry.record for entry in entries if isinstance(entry.record, Reading))

    def _status(self) -> Status:
        state = self.state()
        return Status(
            **asdict(self._agent_status),
            device=self._config.device.id,
            online=True,
            version=__version__,
            epoch=self._logbook.counters.epoch,
            backlog=state.backlog,
            dropped_readings=state.dropped_readings,
            dropped_events=state.dropped_events,
            store_problem=state.store_problem,
        )
