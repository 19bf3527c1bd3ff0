"""The harmonics of each fault frequency, gathered from recent envelope spectra.

A comb is the first harmonics of one fault frequency. Speed error and slip shift them all by the
same share, so each comb is read at many shifts. Combs are kept by order and not by frequency,
which lets measurements at different speeds be averaged.
"""

import numpy as np
from numpy.typing import NDArray

from agent.bearings import FaultOrders
from agent.dsp.envelope import Envelope
from agent.dsp.shaft import MAX_SPEED_ERROR
from agent.readings import Fault
from firmware_bridge.source import Floats

HARMONICS = 3
AVERAGED = 10
_STEP = 0.001
SHIFTS = np.exp(np.arange(-MAX_SPEED_ERROR, MAX_SPEED_ERROR + _STEP / 2, _STEP))
_SMEAR = 0.01
"""Random slip spreads a fault's power over about this share of its frequency, either way."""
_FEWEST_TO_TRIM = 4
_HIGHEST = 1e4
"""Running totals are float32, and a taller line would round away those after it."""


def fault_orders(orders: FaultOrders) -> dict[Fault, float]:
    """Impacts per turn of the shaft. A rolling element strikes both races in each spin."""
    return {
        "outer_race": orders.bpfo,
        "inner_race": orders.bpfi,
        "rolling_element": 2 * orders.bsf,
        "cage": orders.ftf,
    }


def comb_orders(orders: FaultOrders) -> NDArray[np.float64]:
    """(harmonics, faults, shifts): where the combs are read, in turns of the shaft."""
    fundamentals = np.array(list(fault_orders(orders).values()))
    return np.arange(1.0, HARMONICS + 1)[:, None, None] * fundamentals[:, None] * SHIFTS


def middle(teeth: Floats) -> Floats:
    """The median over the first axis, of three harmonics. One stray line cannot raise it."""
    first, second, third = teeth
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    median: Floats = np.maximum(lower, np.minimum(upper, third))
    return median


class Combs:
    """One channel's last measurements, as arrays of (harmonics, faults, shifts, bands).

    Heights here are powers: the squares of the envelope's, and 1 on average for noise.
    """

    def __init__(self, orders: NDArray[np.float64], bands: int) -> None:
        self._orders = orders
        shape = (AVERAGED, *orders.shape, bands)
        self._heights = np.zeros(shape, np.float32)
        self._smeared = np.zeros(shape, np.float32)
        self._weights = np.zeros(shape, np.float32)
        self._smear_lines = np.zeros(orders.shape, np.float32)
        self._added = 0

    @property
    def count(self) -> int:
        return min(self._added, AVERAGED)

    def add(self, envelope: Envelope, channel: int, rpm: float, usual: Floats | None) -> None:
        """Heights are kept as multiples of the `usual` ones. Lines out of reach read as noise."""
        centres = self._orders * (rpm / 60 / envelope.line_hz)
        reach = min(int(centres.max() * (1 + _SMEAR)) + 3, envelope.heights.shape[-1])
        excess = np.square(envelope.heights[channel, :, :reach].T, dtype=np.float64, order="C") - 1
        totals = np.zeros((reach + 1, excess.shape[1]), np.float32)
        totals[1:] = np.cumsum(np.minimum(excess, _HIGHEST), axis=0)

        def gather(half_widths: NDArray[np.float64]) -> tuple[Floats, Floats]:
            first = (centres - half_widths + 0.5).astype(np.intp)
            stop = (centres + half_widths + 1.5).astype(np.intp)
            sums = totals.take(stop, axis=0, mode="clip") - totals.take(first, axis=0, mode="clip")
            return sums, (stop - first).astype(np.float32)

        slot = self._added % AVERAGED
        self._added += 1
        # A long measurement has several lines between one shift and the next.
        sums, lines = gather(np.maximum(centres * (_STEP / 2) - 0.5, 0))
        heights = sums / lines[..., None] + 1
        self._heights[slot] = heights if usual is None else heights / usual
        self._smeared[slot], self._smear_lines = gather(np.maximum(centres * _SMEAR, 1))
        weights = np.square(envelope.floors[channel, :, :reach].T, order="C")
        self._weights[slot] = (1 / weights).take((centres + 0.5).astype(np.intp), 0, mode="clip")

    def latest(self) -> Floats:
        heights: Floats = self._heights[(self._added - 1) % AVERAGED]
        return heights

    def average(self) -> Floats:
        """Leaves out the highest value, so that one freak measurement does not linger."""
        held = self._heights[: self.count]
        if self.count < _FEWEST_TO_TRIM:
            return held.sum(axis=0) / np.float32(self.count)
        return (held.sum(axis=0) - held.max(axis=0)) / np.float32(self.count - 1)

    def depths(self, fault: int, shift: int) -> Floats:
        """(harmonics, bands): depths of modulation, less one standard error.

        A knock lifts the whole floor, so each measurement counts by the lowness of its floor.
        """
        excess = np.maximum(self._smeared[:, :, fault, shift].sum(axis=0), 0)
        error = np.sqrt(self.count * self._smear_lines[:, fault, shift, None] + 2 * excess)
        weight = self._weights[:, :, fault, shift].sum(axis=0)
        depths: Floats = np.sqrt(np.maximum(excess - error, 0) / weight)
        return depths
