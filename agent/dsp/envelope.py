"""Squared-envelope spectra of a few bands, each over its own noise floor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.source import Floats

BANDS = 4
_FLOOR_LINES = 32


@dataclass(frozen=True, slots=True)
class Envelope:
    """How the loudness of each band beats. Line `k` is at `k * line_hz`."""

    line_hz: float
    bands_hz: tuple[tuple[float, float], ...]
    heights: Floats
    """(channels, bands, lines): amplitude over the local noise floor; noise is near 1."""

    def on_orders(self, rpm: float, orders: NDArray[np.floating]) -> Floats:
        """(channels, bands, orders): `heights` at rising multiples of the shaft's speed.

        Each point takes the highest line in its cell, so a coarse axis loses no peak. Points
        beyond the last line read 1.
        """
        lines = orders * (rpm / 60 / self.line_hz)
        half_steps = np.gradient(lines) / 2
        edges = np.append(lines - half_steps, lines[-1] + half_steps[-1])
        count = self.heights.shape[-1]
        starts = np.clip(np.ceil(edges), 0, count).astype(np.intp)
        nearest = np.minimum(np.rint(lines), count).astype(np.intp)
        padded = np.concatenate([self.heights, np.ones_like(self.heights[..., :1])], axis=-1)
        highest = np.maximum.reduceat(padded, starts, axis=-1)[..., :-1]
        return np.where(np.diff(starts) > 0, highest, padded[..., nearest])


def envelope_spectra(samples_g: Floats, rate_hz: float) -> Envelope:
    """`samples_g` is (channels, samples)."""
    channels, count = samples_g.shape
    width = count // 2 // BANDS
    lines = width // 2 // _FLOOR_LINES * _FLOOR_LINES
    spectrum = np.fft.rfft(samples_g)[:, 1 : 1 + BANDS * width]
    spectrum /= np.abs(spectrum) + 1e-12
    analytic = np.fft.ifft(spectrum.reshape(channels, BANDS, width))
    amplitudes = np.abs(np.fft.rfft(np.abs(analytic) ** 2)[..., :lines])
    amplitudes[..., 0] = 0
    blocks = amplitudes.reshape(channels, BANDS, -1, _FLOOR_LINES)
    floors = np.sort(blocks)[..., _FLOOR_LINES // 2, None] + 1e-20
    line_hz = rate_hz / count
    bands_hz = tuple((b * width * line_hz, (b + 1) * width * line_hz) for b in range(BANDS))
    heights = (blocks / floors).reshape(amplitudes.shape).astype(np.float32)
    return Envelope(line_hz, bands_hz, heights)
