"""The numbers in a reading, rounded to the digits that mean something."""

from collections.abc import Sequence
from typing import Any

from agent.dsp.features import FEATURE_NAMES
from agent.dsp.overall import Overall
from agent.dsp.velocity import velocity_rms_mm_s
from agent.models.loaded import LoadedModels
from agent.setup import Setup
from agent.signals import Signals
from agent.verdict.channel import Evidence
from agent.verdict.zones import iso_zone


def measured_fields(
    setup: Setup,
    models: LoadedModels,
    signals: Signals,
    figures: Sequence[Overall],
    evidence: Sequence[Evidence],
) -> list[dict[str, Any]]:
    """For each channel, the fields of its reading that do not depend on its history."""
    measurement = signals.measurement
    velocities = velocity_rms_mm_s(signals.spectrum, measurement.rpm)
    labels = None
    if models.state and any(weighed.health is not None for weighed in evidence):
        labels = models.state.classify(signals, [channel.orders for channel in models.channels])

    channels = []
    for index, (plain, weighed) in enumerate(zip(figures, evidence, strict=True)):
        is_flat = plain.crest is None
        velocity = None if velocities is None or is_flat else _rounded(float(velocities[index]))
        label = labels[index] if labels and weighed.health is not None else None
        if label is not None and label.state is None:
            label = None
        fields = {
            "health": None if weighed.health is None else round(weighed.health, 4),
            "state": label.state if label else None,
            "state_confidence": _rounded(label.confidence, 3) if label else None,
            "iso_zone": iso_zone(velocity, setup.zone_limits_mm_s),
            "rpm": _rounded(measurement.rpm, 6),
            "accel_rms_g": _rounded(plain.rms_g),
            "accel_peak_g": _rounded(plain.peak_g),
            "crest": _rounded(plain.crest),
            "kurtosis": _rounded(plain.kurtosis),
            "velocity_rms_mm_s": velocity,
        }
        extras: dict[str, Any] = {}
        if setup.features:
            means = signals.features[index].mean(axis=0, dtype=float).tolist()
            extras["features"] = dict(zip(FEATURE_NAMES, map(_rounded, means), strict=True))
            code = label.code if label else None
            extras["code"] = None if code is None else list(map(_rounded, code.tolist()))
        channels.append(fields | extras)
    return channels


def _rounded(value: float | None, digits: int = 6) -> float | None:
    return None if value is None else float(f"{value:.{digits}g}")
