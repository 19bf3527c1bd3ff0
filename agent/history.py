"""Several recordings as one history of one machine."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from agent.bearings import FaultOrders
from agent.measurements import WINDOW
from agent.setup import Setup
from firmware_bridge.errors import InputError
from firmware_bridge.recordings import ReadOptions, Recording, list_recordings, open_recording
from firmware_bridge.source import SampleBlock


def open_history(paths: Iterable[Path], read: ReadOptions) -> Iterator[Recording]:
    """Opens the files one by one. Channels are matched by order, so that must not change."""
    first = None
    for path in list_recordings(paths):
        recording = open_recording(path, read)
        first = first or recording
        require_same_channels(first, recording)
        yield recording


def require_same_channels(first: Recording, other: Recording) -> None:
    ours, theirs = first.channels, other.channels
    if len(ours) != len(theirs) or (ours != theirs and sorted(ours) == sorted(theirs)):
        raise InputError(
            f"{other.path} has the channels {', '.join(theirs)}, but {first.path} has"
            f" {', '.join(ours)}. Choose the same ones in each with --channels."
        )


def blocks_at(recording: Recording, rpm: float | None) -> Iterator[SampleBlock]:
    """A speed that the user gives goes before the one stored in the file."""
    count = 0
    for block in recording.blocks():
        count += block.samples_g.shape[1]
        if block.ends_recording and count < WINDOW:
            raise InputError(
                f"{recording.path} is too short: it has {count} samples, and one analysis window"
                f" takes {WINDOW}. Use a longer recording, or leave this one out."
            )
        yield block if rpm is None else replace(block, rpm=rpm)


def with_stored(setup: Setup, recording: Recording, *, names: bool) -> Setup:
    """Fill what the setup leaves open from what the recording says of itself."""
    try:
        channels = setup.channel_setups(len(recording.channels), recording.channels)
    except InputError as cause:
        raise InputError(f"{recording.path} does not fit: {cause}") from cause
    channels = tuple(
        replace(
            channel,
            name=channel.name if names else "",
            orders=channel.orders or (FaultOrders(*stored) if stored else None),
        )
        for channel, stored in zip(channels, recording.orders, strict=True)
    )
    return replace(setup, channels=channels, seconds=setup.seconds or recording.seconds)
