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
HARMLESS_TONE_RATIO = 0.8
"""RMS of the added shaft tones over that of the signal, at most."""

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


def impacts(rng: np.random.Generator, shape: Shape, rate_hz: float) -> Floats:
    """Impacts of an unknown bearing: 12 to 600 a second, and at least one in every row."""
    fewest_hz = max(12.0, 1.1 * rate_hz / shape[1])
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


def any_damage(rng: np.random.Generator, shape: Shape, rate_hz: float) -> Floats:
    """Impacts, friction or a blend of the two, a third of the rows each."""
    share = rng.uniform(-1, 2, (shape[0], 1)).clip(0, 1).astype(np.float32)
    blend: Floats = np.sqrt(share) * impacts(rng, shape, rate_hz)
    blend += np.sqrt(1 - share) * friction(rng, shape)
    return blend


def harmless_change(
    rng: np.random.Generator, samples_g: Floats, rate_hz: float, rpm: float | None = None
) -> Floats:
    """What load, warm-up and balance do to a sound bearing: gain, tilt and shaft tones."""
    rows, length = samples_g.shape
    mean = samples_g.mean(axis=1, keepdims=True)
    rms = samples_g.std(axis=1, keepdims=True)
    tilt_db = rng.uniform(-HARMLESS_TILT_DB, HARMLESS_TILT_DB, (rows, 1)).astype(np.float32)
    spectrum = fft.rfft(samples_g - mean) * 10 ** (tilt_db * _frequencies(length) / 10)
    changed = _unit_signal(spectrum, length)
    changed *= 10 ** (rng.uniform(*HARMLESS_GAIN_DB, (rows, 1)) / 20)

    shaft_hz = _log_uniform(rng, 5, 60, rows) if rpm is None else np.full((rows, 1), rpm / 60)
    turns = (shaft_hz / rate_hz).astype(np.float32) * np.arange(length, dtype=np.float32)
    ratio = rng.uniform(-1, 1, (rows, 1)).clip(0) * HARMLESS_TONE_RATIO
    for harmonic, power in enumerate(rng.dirichlet((1.0, 0.3, 0.2), rows).T, start=1):
        phase = rng.random((rows, 1), np.float32)
        peak = (ratio * np.sqrt(2 * power[:, None])).astype(np.float32)
        changed += peak * np.sin(2 * np.pi * (harmonic * turns + phase))
    result: Floats = changed * rms + mean
    return result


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


def _ring(rng: np.random.Generator, pulses: Floats) -> Floats:
    """The answer of a housing with two resonances, each anywhere in the sensor's band."""
    rows, length = pulses.shape
    frequencies = _frequencies(length)
    response = np.zeros((rows, len(frequencies)), np.complex64)
    for weight in (np.ones((rows, 1)), _log_uniform(rng, 0.05, 1, rows)):
        centre = rng.uniform(0.03, 0.47, (rows, 1)).astype(np.float32)
        damping = _log_uniform(rng, 0.01, 0.2, rows).astype(np.float32)
        detuning = (frequencies - centre) / (damping * centre)
        response += weight.astype(np.float32) / (1 + 1j * detuning)
    return _unit_signal(fft.rfft(pulses) * response, length)
