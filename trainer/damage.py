"""Synthetic damage and harmless change, to lay over real healthy samples.

Every signal is (rows, samples), and each row draws its own parameters. Damage comes with an RMS
of 1, and `add_damage` sets its strength.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from agent.bearings import FaultOrders
from agent.readings import Fault
from firmware_bridge.source import Floats

HARMLESS_GAIN_DB = (-6.0, 3.5)
HARMLESS_TILT_DB = 3.0
"""At most, between the two ends of the spectrum."""
HARMLESS_FADE_DB = 10.0
"""The most that one band loses, as when surfaces run in."""
HARMLESS_TONE_RATIO = 0.8
"""RMS of the added tones over that of the signal, at most."""

Shape = tuple[int, int]
Column = NDArray[np.float64]
"""One value a row, (rows, 1)."""


def add_damage(samples_g: Floats, damage: Floats, ratio_db: float | NDArray[np.floating]) -> Floats:
    """`ratio_db`, one value or one a row, is the power of the damage over that of the samples."""
    gain = samples_g.std(axis=1) * 10 ** (np.asarray(ratio_db) / 20)
    damaged: Floats = samples_g + damage * gain[:, None].astype(np.float32)
    return damaged


def bearing_fault(
    rng: np.random.Generator,
    shape: Shape,
    rate_hz: float,
    rpm: float,
    orders: FaultOrders,
    fault: Fault,
) -> Floats:
    """Impacts at one part's fault frequency, swelling as that part passes the load zone."""
    repeat_order, swell_order = {
        "outer_race": (orders.bpfo, 0.0),
        "inner_race": (orders.bpfi, 1.0),
        "rolling_element": (2 * orders.bsf, orders.ftf),
        "cage": (orders.ftf, 0.0),
    }[fault]
    shaft = rpm / 60 / rate_hz * rng.uniform(0.99, 1.01, (shape[0], 1))
    return _ring(rng, _pulses(rng, shape, repeat_order * shaft, swell_order * shaft))


def impacts(rng: np.random.Generator, shape: Shape, rate_hz: float, fewest: int = 1) -> Floats:
    """Impacts of an unknown bearing: 12 to 600 a second, and at least `fewest` in every row."""
    fewest_hz = max(12.0, 1.1 * fewest * rate_hz / shape[1])
    most_hz = max(min(600.0, rate_hz / 16), fewest_hz)
    repeat = _log_uniform(rng, fewest_hz, most_hz, shape[0]) / rate_hz
    swell = repeat / rng.uniform(3, 12, repeat.shape) * rng.integers(0, 2, repeat.shape)
    return _ring(rng, _pulses(rng, shape, repeat, swell))


def friction(rng: np.random.Generator, shape: Shape) -> Floats:
    """Steady noise in one band, from a narrow one to the whole spectrum."""
    rows, length = shape
    frequencies = _frequencies(length)
    centre = rng.uniform(0.03, 0.5, (rows, 1)).astype(np.float32)
    width = _log_uniform(rng, 0.01, 0.5, rows).astype(np.float32)
    noise = rng.standard_normal((rows, 2 * len(frequencies)), np.float32).view(np.complex64)
    noise *= 1 / (1 + np.square((frequencies - centre) / width))
    return _unit_signal(noise, length)


def any_damage(
    rng: np.random.Generator, shape: Shape, rate_hz: float, fewest_impacts: int = 1
) -> Floats:
    """Impacts, friction or a blend of the two, a third of the rows each."""
    share = rng.uniform(-1, 2, (shape[0], 1)).clip(0, 1).astype(np.float32)
    blend: Floats = np.sqrt(share) * impacts(rng, shape, rate_hz, fewest_impacts)
    blend += np.sqrt(1 - share) * friction(rng, shape)
    return blend


def knocks(rng: np.random.Generator, shape: Shape) -> Floats:
    """One blow from outside, or two: anything from a click to a long ring."""
    rows, length = shape
    pulses = np.zeros(shape, np.float32)
    for heights in (rng.uniform(-1, 1, rows).clip(0), rng.choice((-1, 1), rows)):
        pulses[np.arange(rows), rng.integers(length, size=rows)] = heights
    return _ring(rng, pulses, most_damping=2.0)


def harmless_change(
    rng: np.random.Generator,
    samples_g: Floats,
    rate_hz: float,
    rpm: float | None = None,
    strength: float = 1.0,
) -> Floats:
    """What load, warm-up, run-in and the drive do to a sound bearing, scaled by `strength`.

    Each row gets a gain and a tilt. Half of them lose some of a band, and half gain tones.
    """
    rows, length = samples_g.shape
    frequencies = _frequencies(length)

    def draw(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (rows, 1)).astype(np.float32)

    mean = samples_g.mean(axis=1, keepdims=True)
    rms = samples_g.std(axis=1, keepdims=True)
    tilt_db = draw(-HARMLESS_TILT_DB, HARMLESS_TILT_DB) * 2 * frequencies
    band = 1 / (1 + np.square((frequencies - draw(0, 0.7) ** 2) / draw(0.02, 0.15)))
    fade_db = draw(-HARMLESS_FADE_DB, HARMLESS_FADE_DB).clip(0) * band
    spectrum = fft.rfft(samples_g - mean) * _amplitude(strength * tilt_db)
    whole = _power(spectrum)
    spectrum *= _amplitude(-strength * fade_db)
    level = np.sqrt(_power(spectrum) / whole) * _amplitude(strength * draw(*HARMLESS_GAIN_DB))
    changed = level * _unit_signal(spectrum, length)
    ratio = strength * draw(-HARMLESS_TONE_RATIO, HARMLESS_TONE_RATIO).clip(0)
    changed += ratio * _tones(rng, samples_g.shape, rate_hz, rpm)
    result: Floats = changed * rms + mean
    return result


def _tones(rng: np.random.Generator, shape: Shape, rate_hz: float, rpm: float | None) -> Floats:
    """Two harmonics of the shaft, and one tone of vanes, gears or a drive."""
    rows, length = shape
    shaft_hz = _log_uniform(rng, 5, 60, rows) if rpm is None else np.full((rows, 1), rpm / 60)
    pitches = (shaft_hz / rate_hz, 2 * shaft_hz / rate_hz, _log_uniform(rng, 0.005, 0.45, rows))
    tones = np.zeros(shape, np.float32)
    for pitch, power in zip(pitches, rng.dirichlet((0.5, 0.2, 0.3), rows).T, strict=True):
        turns = pitch.astype(np.float32) * np.arange(length, dtype=np.float32)
        turns += rng.random((rows, 1), np.float32)
        tones += np.sqrt(2 * power[:, None], dtype=np.float32) * np.sin(2 * np.pi * turns)
    return tones


def _amplitude(gain_db: Floats) -> Floats:
    return np.exp(gain_db * np.float32(np.log(10) / 20))


def _power(spectrum: NDArray[np.complex64]) -> Floats:
    power: Floats = np.square(np.abs(spectrum)).sum(axis=1, keepdims=True)
    return np.maximum(power, np.finfo(np.float32).tiny)


def _frequencies(length: int) -> Floats:
    """In cycles a sample."""
    return np.fft.rfftfreq(length).astype(np.float32)


def _log_uniform(rng: np.random.Generator, low: float, high: float, rows: int) -> Column:
    return np.exp(rng.uniform(np.log(low), np.log(high), (rows, 1)))


def _unit_signal(spectrum: NDArray[np.complexfloating], length: int) -> Floats:
    spectrum[:, 0] = 0
    signal: Floats = fft.irfft(spectrum, length)
    signal /= np.maximum(signal.std(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return signal


def _pulses(rng: np.random.Generator, shape: Shape, repeat: Column, swell: Column) -> Floats:
    """Uneven pulses that slip as rolling elements do; both rates are in cycles a sample."""
    rows, length = shape
    table = (rows, int(1.1 * length * repeat.max()) + 2)
    gaps = 1 + rng.uniform(0.002, 0.015, (rows, 1)) * rng.standard_normal(table)
    times = (gaps.cumsum(axis=1) - gaps[:, :1] + rng.random((rows, 1))) / repeat
    depth = rng.uniform(0.4, 0.95, (rows, 1)) * (swell > 0)
    heights = 1 + depth * np.cos(2 * np.pi * (swell * times + rng.random((rows, 1))))
    heights *= np.exp(rng.uniform(0.05, 0.4, (rows, 1)) * rng.standard_normal(table))
    inside = times < length
    pulses = np.zeros(shape, np.float32)
    pulses[inside.nonzero()[0], times[inside].astype(int)] = heights[inside]
    return pulses


def _ring(rng: np.random.Generator, pulses: Floats, most_damping: float = 0.2) -> Floats:
    """The answer of a housing with two resonances, each anywhere in the sensor's band."""
    rows, length = pulses.shape
    frequencies = _frequencies(length)
    response = np.zeros((rows, len(frequencies)), np.complex64)
    for weight in (np.ones((rows, 1)), _log_uniform(rng, 0.05, 1, rows)):
        centre = rng.uniform(0.03, 0.47, (rows, 1)).astype(np.float32)
        damping = _log_uniform(rng, 0.01, most_damping, rows).astype(np.float32)
        detuning = (frequencies - centre) / (damping * centre)
        response += weight.astype(np.float32) / (1 + 1j * detuning)
    return _unit_signal(fft.rfft(pulses) * response, length)
