"""The shaft's true speed. A nameplate is off by the motor's slip, which changes with the load."""

import math
from dataclasses import dataclass

import numpy as np

from agent.dsp.envelope import Envelope

MAX_SPEED_ERROR = 0.05
MIN_HEIGHT = 4.0
"""Of a line over its floor. Noise hardly ever reaches it."""
_ERROR_LINES = 0.7
"""Noise moves a line's estimated place by about this, divided by the line's height."""
_MIN_LINE = 6
_MIN_HALF_ORDER_LINE = 8


@dataclass(frozen=True, slots=True)
class ShaftSpeed:
    rpm: float
    error_rpm: float
    """One standard error."""


def shaft_speed(envelope: Envelope, channel: int, rpm: float) -> ShaftSpeed | None:
    """From the once-per-turn line of unbalance or of a beat; None if there is none near `rpm`."""
    line_rpm = 60 * envelope.line_hz
    stated = rpm / line_rpm
    start, stop = int(stated / 2), int(stated * 1.5) + 3
    if stated < _MIN_LINE or stop > envelope.phasors.shape[-1]:
        return None
    around = envelope.phasors[channel, :, start:stop]
    # This is the spectrum under a Hann window, whose shape tells where between lines a tone lies.
    amplitudes = np.abs(2 * around[:, 1:-1] - around[:, :-2] - around[:, 2:])
    medians = np.sort(amplitudes)[:, amplitudes.shape[1] // 2, None]
    first = round(stated * (1 - MAX_SPEED_ERROR)) - 1
    last = round(stated * (1 + MAX_SPEED_ERROR)) + 1
    near = amplitudes[:, first - start - 1 : last - start]
    heights = near * math.sqrt(math.log(2)) / (medians + np.finfo(np.float32).tiny)
    row, inner = divmod(int(heights[:, 1:-1].argmax()), last - first - 1)
    below, peak, above = heights[row, inner : inner + 3].tolist()
    if peak < max(below, above, MIN_HEIGHT):
        return None
    line = first + inner + 1 + 2 * (above - below) / (below + 2 * peak + above)
    if abs(line / stated - 1) > MAX_SPEED_ERROR:
        return None
    return ShaftSpeed(line * line_rpm, _ERROR_LINES * line_rpm / peak)


def beats_at_half_speed(envelope: Envelope, channel: int, rpm: float) -> bool:
    """Whether something strikes every second turn, as a loose or rubbing rotor does."""
    half = rpm / 120 / envelope.line_hz
    if half < _MIN_HALF_ORDER_LINE or 5 * half + 2 > envelope.heights.shape[-1]:
        return False
    nearest = [round(odd * half) for odd in (1, 3, 5)]
    lowest = envelope.heights[channel][:, nearest].min(axis=1)
    return bool(lowest.max() >= MIN_HEIGHT / 2)
