"""Reads a whole recording into memory."""

import numpy as np

from firmware_bridge.recordings import ReadOptions, open_recording


def read_all(path, **options):
    """The recording, and its samples as (channels, samples)."""
    recording = open_recording(path, ReadOptions(**options))
    return recording, np.hstack([block.samples_g for block in recording.blocks()])
