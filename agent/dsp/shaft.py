"""The shaft's true speed. A nameplate is off by the motor's slip, which changes with the load."""

import math

import numpy as np

from agent.dsp.envelope import Envelope

MAX_SPEED_ERROR = 0.05
_MIN_HEIGHT = 6.0
"""Over the floor. Noise then moves the estimate by about a tenth of a line."""


def refined_rpm(envelope: Envelope, channel: int, rpm: float) -> float | None:
    """From the once-per-turn line of unbalance or of a beat; None if there is none near `rpm`."""
    stated = rpm / 60 / envelope.line_hz
    first = round(stated * (1 - MAX_SPEED_ERROR)) - 1
    stop = math.ceil(stated * (1 + MAX_SPEED_ERROR)) + 2
    if first < 1 or stop > envelope.tones.shape[1]:
        return None
    rows = np.concatenate(
        [envelope.tones[channel, None, first:stop], envelope.heights[channel, :, first:stop]]
    )
    row, inner = divmod(int(rows[:, 1:-1].argmax()), stop - first - 2)
    below, peak, above = rows[row, inner : inner + 3].tolist()
    if peak < max(_MIN_HEIGHT, below, above):
        return None
    # A tone between two lines of an untapered spectrum divides itself between them by nearness.
    offset = above / (peak + above) if above > below else -below / (peak + below)
    ratio = (first + inner + 1 + offset) / stated
    return rpm * ratio if abs(ratio - 1) <= MAX_SPEED_ERROR else None
