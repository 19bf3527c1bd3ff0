"""Recordings as a sensor."""

import re

from firmware_bridge.errors import InputError
from firmware_bridge.pacing import Pace
from firmware_bridge.recordings import ReadOptions, list_recordings, open_recording
from firmware_bridge.sources.settings import ReplaySettings
from firmware_bridge.sources.stream import BLOCK_S, Stream


def stream(settings: ReplaySettings) -> Stream:
    channels = tuple(map(str, settings.channels or ()))
    options = ReadOptions(settings.rate_hz, settings.scale, settings.unit, channels or None)
    paths = list_recordings(settings.files)
    blocks = (block for path in paths for block in open_recording(path, options).blocks())
    try:
        yield from Pace(settings.speed, BLOCK_S)(blocks)
    except InputError as error:
        # The readers name command-line options, and here the mend is a key in the config.
        message = re.sub(r"--rate\b( HZ)?", "source.rate_hz", str(error))
        raise InputError(re.sub(r"--(scale|unit|channels)\b", r"source.\1", message)) from error
