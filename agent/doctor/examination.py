"""Every check, in the order in which a technician would mend things."""

from collections.abc import Iterator

import numpy as np

from agent.commissioning.changes import open_monitor
from agent.commissioning.commission import Commission
from agent.config import Config
from agent.data_folder import as_owner
from agent.doctor import host
from agent.doctor.check import Check
from agent.doctor.sensor import Heard, check_link, check_rate, hear
from agent.doctor.signal import check_channels, check_gravity
from agent.durations import spoken
from agent.log_lines import diagnosis_off
from agent.measurements import WINDOW, Measurement
from agent.monitor import Monitor
from agent.outputs.dialler import check_broker
from agent.setup import Setup
from agent.snapshot import Snapshot, fingerprint, inquire
from firmware_bridge.errors import InputError


def examine(config: Config, seconds: float) -> Iterator[Check]:
    """Under sudo, whatever depends on permissions is tried as the service's user."""
    folder = config.device.data_dir
    with as_owner(folder):
        data = host.check_folder(folder)
        if not folder.is_dir() and data.grade == "FAIL":
            raise InputError(data.text)
        snapshot = inquire(folder)
        yield _check_config(config, snapshot)
        monitor, model = _open_model(config)
        try:
            heard = hear(config, seconds)
        except InputError as cause:
            yield Check("FAIL", "sensor", str(cause))
        else:
            yield from check_link(config, heard)
            if heard.blocks:
                yield from check_rate(heard)
                yield from _check_signal(heard, monitor, Commission(config))
        yield model
        yield from _check_diagnosis(config, monitor, snapshot)
        yield _check_broker(config, snapshot)
        yield data
        if snapshot and snapshot.outputs.store_problem:
            yield Check("FAIL", "store", snapshot.outputs.store_problem)
        yield host.check_disk(config)
    yield host.check_clock()
    yield host.check_power()


def _check_config(config: Config, snapshot: Snapshot | None) -> Check:
    if snapshot is None:
        return Check("ok", "config", "it is valid. The agent is not running.")
    if snapshot.config != fingerprint(config):
        return Check("warn", "config", "it has changed since the agent started. Restart the agent.")
    return Check("ok", "config", f"the agent has run with it for {spoken(snapshot.uptime_s)}.")


def _open_model(config: Config) -> tuple[Monitor, Check]:
    commission, setup = Commission(config), config.monitor_setup()
    try:
        monitor = open_monitor(setup, commission)
    except InputError as cause:
        return Monitor(setup), Check("FAIL", "model", str(cause))
    if monitor.models.id is None or commission.needs_no_model:
        share = commission.baseline.share
        return monitor, Check("ok", "model", f"none yet; the baseline is {share:.0%} complete.")
    scope = monitor.models.scope
    if scope and scope.device not in (None, config.device.id):
        text = f"{monitor.models.id} was trained for {scope.device}. Relearn, for one of its own."
        return monitor, Check("warn", "model", text)
    return monitor, Check("ok", "model", f"{monitor.models.id} loads, and passes its self-test.")


def _check_signal(heard: Heard, monitor: Monitor, commission: Commission) -> Iterator[Check]:
    last = heard.blocks[-1]
    samples_g = np.concatenate([block.samples_g for block in heard.blocks], axis=1)
    if commission.needs_no_model:
        monitor = Monitor(monitor.setup)
    try:
        monitor.push(last)
    except InputError as cause:
        yield Check("FAIL", "channels", str(cause))
        monitor = Monitor(Setup(every_channel=monitor.setup.every_channel))
        monitor.push(last)
    if samples_g.shape[1] < WINDOW:
        yield Check("skip", "signal", "too few samples to judge. Try a longer --seconds.")
    else:
        measurement = Measurement(samples_g, last.measured_rate_hz or last.rate_hz, last.rpm)
        floors_g = [channel.stopped_below_g for channel in monitor.models.channels]
        yield from check_channels(measurement, monitor.channel_names, floors_g, not last.replay)
    yield check_gravity(samples_g)


def _check_diagnosis(
    config: Config, monitor: Monitor, snapshot: Snapshot | None
) -> Iterator[Check]:
    if off := monitor.diagnosis_off:
        yield Check("warn", "diagnosis", diagnosis_off(off))
    else:
        yield Check("ok", "diagnosis", "speed and bearings are given, so a part can be named.")
    if topic := config.machine.speed_topic:
        if snapshot is None:
            yield Check("skip", "speed", "it is checked while the agent runs.")
        elif snapshot.speed_problem:
            mend = f"Check what publishes on {topic}, and machine.speed_field and speed_scale."
            yield Check("FAIL", "speed", f"{snapshot.speed_problem.rstrip('.')}. {mend}")
        else:
            yield Check("ok", "speed", f"it arrives on {topic}.")


def _check_broker(config: Config, snapshot: Snapshot | None) -> Check:
    if not config.mqtt.password_credential:
        try:
            cause = check_broker(config)
        except InputError as refusal:
            cause = str(refusal)
    elif snapshot:
        cause = snapshot.outputs.cause
    else:
        text = "only the service is given the password. Start it, and run doctor again."
        return Check("skip", "broker", text)
    if cause:
        return Check("FAIL", "broker", cause)
    return Check("ok", "broker", f"{config.mqtt.host} accepts the connection.")
