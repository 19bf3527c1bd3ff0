"""Textbook signals for the envelope tests, independent of the simulator."""

import numpy as np

RATE_HZ = 12_800


def noise(seconds, seed=0, rate_hz=RATE_HZ):
    return np.random.default_rng(seed).standard_normal(round(seconds * rate_hz))


def tone(seconds, hz, rate_hz=RATE_HZ):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate_hz)) / rate_hz + hz)


def impacts(seconds, hz, jitter=0.01, rate_hz=RATE_HZ):
    """Unit RMS: blows that ring at 0.35 of the sample rate, each interval off by `jitter`."""
    intervals = np.random.default_rng(1).normal(1, jitter, int(seconds * hz * 1.2) + 2)
    blows = np.cumsum(intervals) / hz * rate_hz
    samples = blows.astype(int)[:, None] + np.arange(1, 80)
    since = samples - blows[:, None]
    # A gradual rise keeps the ringing below half the sample rate, as an anti-alias filter would.
    rings = since**2 * np.exp(-since / min(5, rate_hz / 1600)) * np.sin(2 * np.pi * 0.35 * since)
    count = round(seconds * rate_hz)
    response = np.bincount(samples.ravel(), rings.ravel(), count)[:count]
    return response / response.std()
