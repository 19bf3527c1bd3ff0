"""Chooses the input, and gathers a bounded set of examples from recordings of any length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agent.measurements import Measurement
from agent.models.state import NORMAL
from agent.models.state_inputs import ENVELOPE_KINDS, MIN_TURNS, InputKind, resolves_orders
from firmware_bridge.errors import InputError
from firmware_bridge.source import Floats
from trainer.baseline import Baseline
from trainer.progress import Progress
from trainer.state.examples import Examples, LabelledRecording, Reader, scaling
from trainer.state.folds import Part
from trainer.state.options import StateInput
from trainer.state.synthesis import synthesize

_AUTO_TURNS = 2 * MIN_TURNS
_MEASUREMENTS = 300
"""Read for each state, and as many again as hosts of synthetic examples."""
_SAMPLES = 8_000_000
"""Fewer measurements are read where they would hold more samples than this."""
_FEWEST_MEASUREMENTS = 24


@dataclass(frozen=True, slots=True)
class Gathered:
    """Rows are scaled: (row - offsets[channel]) * scales[channel]."""

    recorded: Examples
    synthetic: Examples
    offsets: Floats
    scales: Floats


def choose_input(
    wish: StateInput, baseline: Baseline, labelled: Sequence[LabelledRecording]
) -> InputKind:
    if wish == "time" or wish == "spectrum":
        return wish
    has_orders = any(channel.orders for channel in baseline.scope.channels)
    by_state = {"the baseline": list(baseline.measurements)}
    for recording in labelled:
        by_state.setdefault(f"`{recording.label}`", []).extend(recording.measurements)
    turns = {
        name: float(
            np.median([m.rpm / 60 * m.seconds if resolves_orders(m) and m.rpm else 0 for m in each])
        )
        for name, each in by_state.items()
    }
    slowest = min(turns, key=turns.__getitem__)
    if wish == "auto" and (turns[slowest] < _AUTO_TURNS or not (has_orders or labelled)):
        return "spectrum"
    if turns[slowest] < MIN_TURNS:
        raise InputError(
            f"the envelope input needs a known, steady speed and {MIN_TURNS:g} shaft turns in a"
            f" measurement, which most of {slowest} lacks. Pass --rpm or a longer --seconds, or"
            " choose the spectrum input."
        )
    return "fault_orders" if has_orders else "shaft_orders"


def gather(parts: Sequence[Part], reader: Reader, progress: Progress) -> Gathered:
    channels = range(len(reader.orders))
    by_state: dict[str, list[tuple[Measurement, int]]] = {}
    for part in parts:
        by_state.setdefault(part.label, []).extend(
            (measurement, part.group)
            for measurement in part.measurements
            if reader.kind not in ENVELOPE_KINDS or resolves_orders(measurement)
        )
    healthy = by_state[NORMAL]
    # For each channel, so that the work grows with the root of the number of channels.
    count = min(_MEASUREMENTS, _SAMPLES / healthy[0][0].samples_g.shape[1]) / len(channels) ** 0.5
    count = max(round(count), _FEWEST_MEASUREMENTS)

    recorded = Examples.join(
        [
            reader.read(measurement, [state] * len(channels), group, channels, state == NORMAL)
            for state, members in by_state.items()
            for index in _evenly(len(members), min(count, len(members)))
            for measurement, group in [members[index]]
        ]
    )
    variants = []
    for done, index in enumerate(_evenly(len(healthy), count)):
        progress(done / count)
        host, group = healthy[index]
        for channel in channels:
            variants += synthesize(reader, host, group, channel)

    offsets, scales = scaling(recorded[recorded.labels == NORMAL], reader.kind, len(channels))
    scaled = [
        replace(each, rows=(each.rows - offsets[each.channels]) * scales[each.channels])
        for each in (recorded, Examples.join(variants))
    ]
    return Gathered(scaled[0], scaled[1], offsets, scales)


def _evenly(available: int, count: int) -> NDArray[np.intp]:
    return ((np.arange(count) + 0.5) * available / count).astype(np.intp)
