"""The healthy measurements that every model is fitted to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agent.dsp.texture import Texture, textures
from agent.history import require_same_channels, with_stored
from agent.measurements import WINDOW, Measurement
from agent.models.bundle import RATE_TOLERANCE, RunningSignature, Scope, TrainedChannel
from agent.outputs.settings import MAX_ID_LENGTH
from agent.setup import DEFAULT_SECONDS, Setup
from agent.signals import Signals
from agent.verdict.liveness import WHITE_FLATNESS
from agent.verdict.sensor import DEFAULT_STOPPED_BELOW_G
from firmware_bridge.errors import InputError
from firmware_bridge.recordings import Recording
from trainer.sampling import Sample, sample_running

MIN_WINDOWS = 20
MAX_CHANNEL_SAMPLES = 12_000_000
MAX_TOTAL_SAMPLES = 96_000_000
_FAR_QUIETER = 0.15


@dataclass(frozen=True, slots=True)
class Baseline:
    """A bounded, evenly thinned sample of the running machine, in time order."""

    scope: Scope
    measurements: tuple[Measurement, ...]
    files: int = 0
    read: int = 0
    """Measurements in the recordings, before any were left out or thinned away."""
    clipped: int = 0
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Counts by cause: `stopped`, `sensor fault`, `speed ramp`."""

    @property
    def windows(self) -> int:
        """For each channel."""
        return sum(-(-each.samples_g.shape[1] // WINDOW) for each in self.measurements)


def load_baseline(recordings: Sequence[tuple[Recording, float | None]], setup: Setup) -> Baseline:
    """Takes healthy recordings, each with the speed that the user gave for it, if any."""
    first = recordings[0][0]
    for recording, _ in recordings:
        require_alike(first, recording)
    setup = with_stored(setup, first, names=True)
    seconds = setup.seconds or DEFAULT_SECONDS
    limit = min(MAX_CHANNEL_SAMPLES, MAX_TOTAL_SAMPLES // len(setup.channels))
    sample = sample_running(recordings, setup.channels, seconds, limit)
    _require_enough(sample)

    levels_g = rms_g(sample.measurements)
    still = _stands_still(sample.measurements, levels_g)
    sample.left_out["stopped"] += int(still.sum())
    sample.measurements = [m for m, out in zip(sample.measurements, still, strict=True) if not out]
    _require_enough(sample)

    floors_g = _stopped_below_g(levels_g[~still], levels_g[still])
    heard = [textures(Signals(each).spectrum) for each in sample.measurements]
    names = _topic_safe([channel.name for channel in setup.channels])
    speeds = [each.rpm for each in sample.measurements if each.rpm is not None]
    scope = Scope(
        device=setup.device,
        channels=tuple(
            TrainedChannel(
                name=name,
                orders=channel.orders,
                stopped_below_g=channel.thresholds.floor_g(float(floors_g[index])),
                signature=_signature([each[index] for each in heard], levels_g[~still, index]),
            )
            for index, (name, channel) in enumerate(zip(names, setup.channels, strict=True))
        ),
        rate_hz=first.rate_hz,
        seconds=seconds,
        rpm=sorted(speeds)[len(speeds) // 2] if speeds else None,
        rpm_range=(min(speeds), max(speeds)) if speeds else None,
    )
    left_out = dict(+sample.left_out)
    return Baseline(
        scope, tuple(sample.measurements), len(recordings), sample.read, sample.clipped, left_out
    )


def require_alike(first: Recording, other: Recording) -> None:
    require_same_channels(first, other)
    if abs(other.rate_hz / first.rate_hz - 1) > RATE_TOLERANCE:
        raise InputError(
            f"{other.path} has a sample rate of {other.rate_hz:g} Hz, but {first.path} has"
            f" {first.rate_hz:g} Hz. A model is made for one rate: leave one of them out."
        )


def rms_g(measurements: Sequence[Measurement]) -> NDArray[np.float64]:
    """(measurements, channels)."""
    return np.array([each.samples_g.std(axis=1) for each in measurements], dtype=np.float64)


def _require_enough(sample: Sample) -> None:
    windows = sum(-(-each.samples_g.shape[1] // WINDOW) for each in sample.measurements)
    if windows >= MIN_WINDOWS:
        return
    problem = (
        f"the baseline is too short: it has {windows} usable window(s) of {WINDOW} samples a"
        f" channel, and training takes at least {MIN_WINDOWS}."
    )
    if sample.example is None or sample.left_out.total() < sample.read / 2:
        raise InputError(f"{problem} Record a few minutes of the healthy machine running.")
    name, finding = sample.example
    mend = finding.advice
    if finding.level == "stopped":
        mend = "If the machine was running, check --scale, or lower --stopped-below."
    raise InputError(
        f"{problem} Of {sample.read} measurement(s), {sample.left_out.total()} were left out, as"
        f" on channel {name}: {finding.reason}. {mend}"
    )


def _stands_still(
    measurements: Sequence[Measurement], levels_g: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Stops that a noisy sensor lifts over the fixed floor.

    They are either far quieter than running, or clearly quieter and as featureless as a sensor's
    own noise. Where the speed was recorded as it changed, it has told the stops already.
    """
    if len({each.rpm for each in measurements}) > 1:
        return np.zeros(len(measurements), dtype=bool)
    share = (levels_g / np.quantile(levels_g, 0.98, axis=0)).max(axis=1)
    still: NDArray[np.bool_] = share < _FAR_QUIETER
    if not _is_white(measurements[int(share.argmax())]):
        for index in np.flatnonzero(~still & (share < 0.5)).tolist():
            still[index] = _is_white(measurements[index])
    return still


def _is_white(measurement: Measurement) -> bool:
    return all(each.flatness > WHITE_FLATNESS for each in textures(Signals(measurement).spectrum))


def _signature(heard: Sequence[Texture], levels_g: NDArray[np.float64]) -> RunningSignature:
    def span(values: ArrayLike) -> tuple[float, float]:
        quietest, loudest = np.quantile(np.asarray(values), [0.02, 0.9]).tolist()
        return quietest, loudest

    return RunningSignature(
        rms_g=span(levels_g),
        high_rms_g=span([each.high_rms_g for each in heard]),
        flatness=float(np.quantile([each.flatness for each in heard], 0.98)),
    )


def _stopped_below_g(
    running_g: NDArray[np.float64], still_g: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Under any harmless loss of gain and, as far as that allows, above the sensor's noise."""
    quietest_g = np.quantile(running_g, 0.05, axis=0)
    noise_g = 1.5 * np.median(still_g, axis=0) if len(still_g) else DEFAULT_STOPPED_BELOW_G
    floors_g: NDArray[np.float64] = np.clip(noise_g, quietest_g / 3, 0.65 * quietest_g)
    return floors_g


def _topic_safe(names: Sequence[str]) -> list[str]:
    """A file's column titles become levels of MQTT topics."""
    safe = [
        re.sub(r"[/+#]", "_", "".join(filter(str.isprintable, name)))[:MAX_ID_LENGTH].strip()
        for name in names
    ]
    if all(safe) and len(set(safe)) == len(safe):
        return safe
    return [str(position) for position in range(1, len(names) + 1)]
