"""Whether a channel's signal can be judged: the sensor's own faults, and a machine at rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from agent.dsp.overall import Overall
from agent.measurements import Measurement
from agent.readings import SensorStatus
from agent.setup import MIN_RPM
from firmware_bridge.limits import MAX_ACCELERATION_G
from firmware_bridge.source import Floats

MIN_RATE_HZ = 3000.0
"""Damage rings resonances above 1 kHz; a slower sensor cannot see it."""
DEFAULT_STOPPED_BELOW_G = 0.01
_PARTS = 8
_KNOCK_KURTOSIS = 20.0
_CLIPPED_SAMPLES = 5
_DETACHED_RATIO = 5.0


@dataclass(frozen=True, slots=True)
class Finding:
    """Something other than a sound sensor on a running machine.

    `level` replaces the bearing's verdict; where it is None, the signal is judged all the same.
    """

    level: Literal["unknown", "stopped"] | None
    sensor: SensorStatus
    reason: str
    advice: str


def inspect_channels(
    measurement: Measurement,
    figures: Sequence[Overall],
    floors_g: Sequence[float],
    *,
    speed_is_measured: bool = False,
) -> list[Finding | None]:
    """One entry a channel; `floors_g` is the RMS under which each counts as still."""
    steady_g = list(map(steady_rms_g, measurement.samples_g, figures))
    activity = [
        level / floor if floor else float("inf")
        for level, floor in zip(steady_g, floors_g, strict=True)
    ]
    busiest = max((value for value in activity if value < float("inf")), default=0.0)
    findings = []
    for index, channel in enumerate(figures):
        finding = _unusable(channel, measurement.rate_hz) or _stopped_shaft(measurement.rpm)
        if finding is None and activity[index] < 1:
            others_run = busiest > max(_DETACHED_RATIO * activity[index], _DETACHED_RATIO / 2)
            shaft_turns = speed_is_measured and measurement.rpm is not None
            reason = (
                f"vibration of {steady_g[index]:.2g} g RMS is under the floor of"
                f" {floors_g[index]:.2g} g"
            )
            finding = stillness(reason, others_run, shaft_turns)
        samples = measurement.samples_g[index]
        findings.append(finding or _stuck(samples) or _clipping(samples, channel))
    return findings


def steady_rms_g(samples_g: Floats, channel: Overall) -> float:
    """The RMS that lasts through most of a measurement: a knock does not start a machine."""
    if (channel.kurtosis or 0) < _KNOCK_KURTOSIS:
        return channel.rms_g
    return float(np.median(_parts(samples_g).std(axis=1))) or channel.rms_g


def _parts(samples_g: Floats) -> Floats:
    return samples_g[: samples_g.size // _PARTS * _PARTS].reshape(_PARTS, -1)


def _unusable(channel: Overall, rate_hz: float) -> Finding | None:
    if channel.lowest_g == channel.highest_g:
        return Finding(
            "unknown",
            "failure",
            f"flat signal: every sample is {channel.lowest_g:.4g} g",
            "Check the sensor's cable and power.",
        )
    if not channel.peak_g < MAX_ACCELERATION_G:
        return Finding(
            "unknown",
            "out_of_spec",
            f"a peak of {channel.peak_g:.3g} g is no real acceleration",
            "Check the scale and the unit.",
        )
    if rate_hz < MIN_RATE_HZ:
        return Finding(
            "unknown",
            "out_of_spec",
            f"a sample rate of {rate_hz:.0f} Hz is too low to see bearing damage",
            f"Sample at {MIN_RATE_HZ:.0f} Hz at the least, and better above 10 kHz.",
        )
    return None


def _stopped_shaft(rpm: float | None) -> Finding | None:
    if rpm is None or rpm >= MIN_RPM:
        return None
    return Finding("stopped", "ok", f"the shaft stands still ({rpm:.0f} rpm)", "Nothing to do.")


def stillness(reason: str, others_run: bool, shaft_turns: bool) -> Finding:
    """A channel that hears no machine: it has stopped, unless something else says otherwise."""
    if others_run:
        return Finding(
            "unknown",
            "maintenance",
            f"{reason}, though other channels show the machine running",
            "Check this sensor's cable, and that it is still fixed to the machine.",
        )
    if shaft_turns:
        return Finding(
            "unknown",
            "maintenance",
            f"{reason}, though the drive reports a turning shaft",
            "Check the sensor's cable, and that it is still fixed to the machine.",
        )
    return Finding(
        "stopped",
        "ok",
        reason,
        "If the machine is running, check the sensor's cable, mounting and scale.",
    )


def _stuck(samples_g: Floats) -> Finding | None:
    """Noise never holds one value for long."""
    parts = _parts(samples_g)
    varies = (parts != parts[:, :1]).any(axis=1)
    if not varies.all():
        return Finding(
            "unknown",
            "failure",
            f"the signal sticks at {parts[varies.argmin(), 0]:.4g} g",
            "Check the sensor's cable for a loose contact.",
        )
    return None


def _clipping(samples_g: Floats, channel: Overall) -> Finding | None:
    """Vibration thins out toward its extremes; samples pile up there only at a range limit."""
    margin_g = 0.02 * (channel.highest_g - channel.lowest_g)
    for limit_g in (channel.highest_g, channel.lowest_g):
        piled = int(np.count_nonzero(samples_g == np.float32(limit_g)))
        if piled < _CLIPPED_SAMPLES:
            continue
        distance_g = np.abs(samples_g[samples_g != np.float32(limit_g)] - np.float32(limit_g))
        if piled > np.count_nonzero(distance_g <= max(margin_g, 1.5 * float(distance_g.min()))):
            return Finding(
                None,
                "out_of_spec",
                f"the signal clips at {limit_g:.3g} g",
                "Levels may be understated. Choose a wider range, or a less sensitive sensor.",
            )
    return None
