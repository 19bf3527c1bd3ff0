"""What `status` reports: from the service if it runs, else from the data folder."""

from pathlib import Path

import msgspec

from agent.commissioning.commission import Commission
from agent.commissioning.next_step import start_command, training_commands
from agent.config import Config
from agent.outputs import view
from agent.outputs.counters import Ledger
from agent.outputs.status import AgentStatus, OutputState
from agent.readings import STANDING_CODES, Event, Reading
from agent.snapshot import Snapshot, fingerprint, inquire
from firmware_bridge.errors import InputError

_TREND_POINTS = 24
_EVENTS = 3


class Learning(msgspec.Struct, frozen=True, kw_only=True):
    progress: float
    """From 0 to 1."""
    running_s: float
    needed_s: float
    measurements: int
    channels: tuple[str, ...]
    """Empty for all."""
    waits: str | None
    declined: str | None


class Channel(msgspec.Struct, frozen=True, kw_only=True):
    reading: Reading
    trend: list[view.TrendPoint]


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    """`version`, `uptime_s`, `agent` and `outputs` are null unless it is `running`."""

    device: str
    running: bool
    version: str | None
    uptime_s: float | None
    model: str | None
    diagnosis_off: str | None
    channels: list[Channel]
    learning: Learning | None
    pause_left_s: float
    backlog: int
    store_problem: str | None
    agent: AgentStatus | None
    outputs: OutputState | None
    events: list[Event]
    next: list[str]
    """The commands to run next."""


def gather(config: Config, config_path: Path) -> Overview:
    folder = config.device.data_dir
    snapshot, commission = inquire(folder), Commission(config)
    store_problem = snapshot.outputs.store_problem if snapshot else None
    try:
        stored, events = view.latest_readings(folder), view.recent_events(folder, _EVENTS)
        backlog = view.backlog_size(folder)
        trends = {
            each.channel: view.health_trend(folder, each.channel, _TREND_POINTS) for each in stored
        }
    except InputError as cause:
        stored, events, backlog, trends = [], [], 0, {}
        store_problem = store_problem or str(cause)
    is_learning = commission.is_learning
    if snapshot:
        is_learning = snapshot.agent.learning_progress is not None
    learning = _learning(config, commission, snapshot) if is_learning else None
    commands = []
    if snapshot is None or snapshot.config != fingerprint(config):
        commands.append(start_command(config_path, again=snapshot is not None))
    if learning and learning.progress == 1:
        commands += training_commands(config, config_path)
    last_model = commission.state.deployed or next((each.model for each in stored), None)
    return Overview(
        device=config.device.id,
        running=snapshot is not None,
        version=snapshot.version if snapshot else None,
        uptime_s=round(snapshot.uptime_s) if snapshot else None,
        model=snapshot.agent.model if snapshot else last_model,
        diagnosis_off=snapshot.agent.diagnosis_off if snapshot else _diagnosis_off(config),
        channels=[
            Channel(reading=each, trend=trends.get(each.channel, []))
            for each in (_live(snapshot, stored) if snapshot else _stale(stored, folder))
        ],
        learning=learning,
        pause_left_s=round(commission.pause_left_s),
        backlog=snapshot.outputs.backlog if snapshot else backlog,
        store_problem=store_problem,
        agent=snapshot.agent if snapshot else None,
        outputs=snapshot.outputs if snapshot else None,
        events=events,
        next=commands,
    )


def _live(snapshot: Snapshot, stored: list[Reading]) -> list[Reading]:
    """The very latest, with the stamps of the last that was published."""
    published = {each.channel: each for each in stored}
    stamps = ("time", "time_synced", "valid_for_s", "epoch", "seq")
    return [
        msgspec.structs.replace(
            reading,
            **{key: getattr(published.get(reading.channel, reading), key) for key in stamps},
        )
        for reading in snapshot.readings or stored
    ]


def _stale(stored: list[Reading], folder: Path) -> list[Reading]:
    """What an agent said before it was killed must not pass for the present."""
    counters = Ledger(folder).read()
    levels = counters.standing if counters else {}
    return [
        Reading(
            device=each.device,
            channel=each.channel,
            model=each.model,
            time=each.time,
            time_synced=each.time_synced,
            epoch=each.epoch,
            seq=each.seq,
            level="unknown",
            standing=(standing := levels.get(each.channel)),
            standing_code=STANDING_CODES[standing] if standing else None,
            reason="the agent is not running",
            sensor="function_check",
        )
        for each in stored
    ]


def _learning(config: Config, commission: Commission, snapshot: Snapshot | None) -> Learning:
    baseline, relearning = commission.baseline, commission.state.relearning
    positions = relearning.channels if relearning else ()
    names = dict(enumerate(reading.channel for reading in snapshot.readings)) if snapshot else {}
    names |= {at: channel.name for at, channel in enumerate(config.channels) if channel.name}
    if snapshot:
        baseline.progress = snapshot.baseline
    return Learning(
        progress=round(baseline.share, 4),
        running_s=round(baseline.progress.running_s, 1),
        needed_s=config.learning.running_s,
        measurements=baseline.progress.measurements,
        channels=tuple(names.get(at, str(at + 1)) for at in positions),
        waits=snapshot.baseline_waits if snapshot else None,
        declined=baseline.progress.declined,
    )


def _diagnosis_off(config: Config) -> str | None:
    from agent.commissioning.known_machine import known_machine

    try:
        return known_machine(config).diagnosis_off
    except InputError:
        return "the model cannot be used (run doctor)"
