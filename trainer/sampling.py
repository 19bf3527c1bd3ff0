"""Measurements of a running machine, drawn from recordings of any length in bounded memory."""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agent.dsp.overall import overall
from agent.history import blocks_at
from agent.measurements import Cutter, Measurement
from agent.setup import ChannelSetup
from agent.verdict.sensor import DEFAULT_STOPPED_BELOW_G, Finding, inspect_channels
from agent.verdict.speed import is_ramp
from firmware_bridge.recordings import Recording


@dataclass(slots=True)
class Sample:
    """`measurements` are in time order; the counts cover all that was read."""

    measurements: list[Measurement] = field(default_factory=list)
    read: int = 0
    clipped: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """How many were `stopped`, had a `sensor fault`, or fell in a `speed ramp`."""
    example: tuple[str, Finding] | None = None
    """A channel and the finding that kept a measurement out."""


def sample_running(
    recordings: Iterable[tuple[Recording, float | None]],
    channels: Sequence[ChannelSetup],
    seconds: float,
    max_samples: int,
    keeps_tails: bool = False,
) -> Sample:
    """Takes recordings with their speeds; keeps at most `max_samples` for each channel.

    Every usable measurement has the same chance to stay. Chance rather than a stride, so that a
    machine's duty cycle cannot fall in step with the thinning.
    """
    floors_g = [channel.thresholds.floor_g(DEFAULT_STOPPED_BELOW_G) for channel in channels]
    sample, chance, cutter = Sample(), random.Random(0), Cutter(seconds, None, keeps_tails)
    kept: list[tuple[float, int, Measurement]] = []
    held, previous = 0, None
    for recording, rpm in recordings:
        for measurement in (m for block in blocks_at(recording, rpm) for m in cutter.push(block)):
            sample.read += 1
            figures = [overall(samples) for samples in measurement.samples_g]
            findings = inspect_channels(measurement, figures, floors_g)
            ramp, previous = is_ramp(measurement, previous), measurement
            unfit = [(c.name, f) for c, f in zip(channels, findings, strict=True) if f and f.level]
            if unfit:
                sample.example = min(unfit, key=lambda pair: pair[1].level == "stopped")
                is_stop = sample.example[1].level == "stopped"
                sample.left_out["stopped" if is_stop else "sensor fault"] += 1
            elif ramp:
                sample.left_out["speed ramp"] += 1
            else:
                sample.clipped += any(findings)
                heapq.heappush(kept, (chance.random(), sample.read, measurement))
                held += measurement.samples_g.shape[1]
                while held > max_samples and len(kept) > 1:
                    held -= heapq.heappop(kept)[2].samples_g.shape[1]
    sample.measurements = [measurement for _, _, measurement in sorted(kept, key=lambda k: k[1])]
    return sample
