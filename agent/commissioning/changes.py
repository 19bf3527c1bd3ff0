"""Deploy, relearn and pause: the same steps whether the service takes them or a tool does."""

from pathlib import Path

from agent import control
from agent.commissioning.commission import Commission
from agent.models.bundle import load_bundle
from agent.monitor import Monitor
from agent.outputs.publisher import Publisher
from agent.readings import Event
from agent.setup import Setup
from firmware_bridge.errors import InputError


def open_monitor(setup: Setup, commission: Commission) -> Monitor:
    """A monitor with the model in force, less the channels that learn anew."""
    bundle = commission.open_model()
    try:
        monitor = Monitor(setup, bundle)
    except InputError as cause:
        if not commission.needs_no_model:
            raise commission.with_way_out(cause) from cause
        return Monitor(setup)
    if learning := commission.relearning(monitor.channel_names):
        monitor.switch(bundle, learning)
    return monitor


def apply(
    change: control.Change, commission: Commission, monitor: Monitor, publisher: Publisher
) -> Event:
    """The caller holds the data folder's lock, and emits the event."""
    try:
        match change:
            case control.Deploy():
                return _deploy(commission.folder / Path(change.staged).name, commission, monitor)
            case control.Relearn():
                names = monitor.channel_names or _unnamed_channels(commission)
                chosen = _choose(change.channels, names)
                event = commission.relearn(chosen, names)
                forgotten = chosen or (*names, *publisher.standing())
                monitor.relearn(forgotten)
                publisher.forget_standing(forgotten)
                return event
            case control.SetPause() if change.seconds:
                return commission.pause(change.seconds, change.reason)
            case control.SetPause():
                if commission.state.pause is None:
                    raise InputError("verdicts are not paused, so there is no pause to end.")
                return commission.end_pause()
            case control.Decline():
                return commission.decline(change.reason)
    except OSError as cause:
        raise InputError(
            f"cannot write to {commission.folder}: {cause.strerror}. Free some space, or check the"
            " disk; then try again."
        ) from cause


def _deploy(staged: Path, commission: Commission, monitor: Monitor) -> Event:
    bundle = load_bundle(staged)
    monitor.switch(bundle)
    try:
        return commission.deploy(staged, bundle.id)
    except OSError:
        monitor.switch(commission.open_model(), commission.relearning(monitor.channel_names))
        raise


def _unnamed_channels(commission: Commission) -> tuple[str, ...]:
    count = commission.state.signal[1] if commission.state.signal else 0
    return tuple(str(index + 1) for index in range(count))


def _choose(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """Each is a name, or else a position from 1."""
    known = {str(index + 1): name for index, name in enumerate(names)} | {n: n for n in names}
    for each in wanted:
        if each not in known:
            raise InputError(
                f"there is no channel {each!r}. The channels are: {', '.join(names) or 'none yet'}."
            )
    return tuple(dict.fromkeys(known[each] for each in wanted))
