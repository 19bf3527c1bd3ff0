"""Draws the batches of fine-tuning."""

import numpy as np
from numpy.typing import NDArray

from agent.models.state_inputs import BANDS, ENVELOPE_KINDS, InputKind
from firmware_bridge.source import Floats
from trainer.state.encoder import STRANGER, Batches

_SWAPPED_SHARE = 0.5
_GAIN = 0.2
_STRANGER_WEIGHT = 1.0
_SYN_WEIGHT = 0.3


def balanced_batches(
    rows: Floats,
    labels: NDArray[np.intp],
    recorded: NDArray[np.bool_],
    kind: InputKind,
    rng: np.random.Generator,
) -> Batches:
    """Every label is drawn equally often. Label 0 is the healthy one."""
    weights = np.zeros(len(rows))
    for label in np.unique(labels):
        own = labels == label
        for source, weight in ((recorded, 1.0), (~recorded, _SYN_WEIGHT if label else 1.0)):
            weights[own & source] = weight / max(np.count_nonzero(own & source), 1)
        weights[own] *= (_STRANGER_WEIGHT if label == STRANGER else 1) / weights[own].sum()
    totals = np.cumsum(weights)
    unhealthy_totals = np.cumsum(weights * (labels != 0))

    def draw(count: int) -> tuple[Floats, NDArray[np.intp]]:
        picks = totals.searchsorted(rng.uniform(0, totals[-1], count))
        batch = rows[picks]
        if kind in ENVELOPE_KINDS:
            swapped = (labels[picks] != 0) & (rng.random(count) < _SWAPPED_SHARE)
            donors = unhealthy_totals.searchsorted(rng.uniform(0, unhealthy_totals[-1], count))
            batch[swapped, -BANDS:] = rows[donors[swapped], -BANDS:]
            batch[:, -BANDS:] += rng.normal(0, _GAIN, (count, 1))
        return batch, labels[picks]

    return draw
