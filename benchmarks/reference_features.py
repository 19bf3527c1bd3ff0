"""The 38 features written plainly, in float64, one window at a time."""

import numpy as np
import pywt
from numpy.typing import NDArray
from scipy import fft, stats


def reference_features(window: NDArray[np.floating], rate_hz: float) -> NDArray[np.float64]:
    """(samples,) to (38,), in the order of `FEATURE_NAMES`."""
    samples = window.astype(np.float64)
    x = samples - samples.mean()
    root_amplitude = np.mean(np.sqrt(np.abs(x))) ** 2
    rms, peak, size = np.sqrt(np.mean(x**2)), np.max(np.abs(x)), np.mean(np.abs(x))
    time = [
        samples.mean(),
        np.std(x, ddof=1),
        root_amplitude,
        rms,
        peak,
        stats.skew(x),
        stats.kurtosis(x, fisher=False),
        peak / rms,
        peak / root_amplitude,
        rms / size,
        peak / size,
    ]

    s = np.abs(fft.rfft(x))[1:] * 2 / len(x)
    f = fft.rfftfreq(len(x), 1 / rate_hz)[1:]
    variance = np.var(s, ddof=1)
    centroid = np.sum(f * s) / np.sum(s)
    spread = np.sqrt(np.mean((f - centroid) ** 2 * s))
    frequency = [
        np.mean(s),
        variance,
        stats.moment(s, 3) / variance**1.5,
        stats.moment(s, 4) / variance**2,
        centroid,
        spread,
        np.sqrt(np.sum(f**2 * s) / np.sum(s)),
        np.sqrt(np.sum(f**4 * s) / np.sum(f**2 * s)),
        np.sum(f**2 * s) / np.sqrt(np.sum(s) * np.sum(f**4 * s)),
        spread / centroid,
        np.mean((f - centroid) ** 3 * s) / spread**3,
        np.mean((f - centroid) ** 4 * s) / spread**4,
        np.mean(np.sqrt(np.abs(f - centroid)) * s) / np.sqrt(spread),
    ]

    packet = pywt.WaveletPacket(x, "db4", mode="periodization", maxlevel=3)
    shares = []
    for level in (1, 2, 3):
        energies = np.array([np.sum(node.data**2) for node in packet.get_level(level, "freq")])
        shares.append(energies / energies.sum())
    return np.concatenate([time, frequency, *shares])
