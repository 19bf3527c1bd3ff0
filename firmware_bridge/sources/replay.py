"""Recordings as a sensor."""

from firmware_bridge.pacing import Pace
from firmware_bridge.recordings import ReadOptions, list_recordings, open_recording
from firmware_bridge.sources.settings import ReplaySettings
from firmware_bridge.sources.stream import BLOCK_S, Stream


def stream(settings: ReplaySettings) -> Stream:
    channels = tuple(map(str, settings.channels or ()))
    options = ReadOptions(settings.rate_hz, settings.scale, settings.unit, channels or None)
    paths = list_recordings(settings.files)
    blocks = (block for path in paths for block in open_recording(path, options).blocks())
    yield from Pace(settings.speed, BLOCK_S)(blocks)
