"""Examples that nobody recorded: faults, strangers and harmless change, laid over healthy signal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agent.measurements import Measurement
from agent.models.state import NORMAL, UNKNOWN
from agent.models.state_inputs import COMBS, TEETH
from agent.readings import Fault
from firmware_bridge.source import Floats
from trainer import damage
from trainer.state.examples import Examples, Reader

DAMAGED = "damaged"
FAULTS: tuple[Fault, ...] = ("outer_race", "inner_race", "rolling_element")

_DAMAGE_DB = (-9.0, 18.0)
_UNNAMED_DAMAGE_DB = (0.0, 18.0)
_CLEAR_HEIGHT = 1.8
_SHOWN_SHARE = 0.25


def synthesize(reader: Reader, host: Measurement, group: int, channel: int) -> list[Examples]:
    """Variants of one channel of a healthy measurement."""
    rng, rate_hz = reader.rng, host.rate_hz
    orders = reader.orders[channel]
    healthy = host.samples_g[channel : channel + 1]
    shape = (1, healthy.shape[1])
    harms: list[tuple[str, Floats]]
    if orders and host.rpm:
        harms = [
            (fault, damage.bearing_fault(rng, shape, rate_hz, host.rpm, orders, fault))
            for fault in FAULTS
        ]
        harms.append((UNKNOWN, damage.any_damage(rng, shape, rate_hz)))
    else:
        harms = [(DAMAGED, row[None]) for row in damage.any_damage(rng, (2, shape[1]), rate_hz)]
    labels = [label for label, _ in harms]
    ratios_db = [rng.uniform(*(_DAMAGE_DB if x in FAULTS else _UNNAMED_DAMAGE_DB)) for x in labels]
    changed = damage.harmless_change(rng, healthy, rate_hz, host.rpm)
    harmed = damage.add_damage(changed, np.concatenate([h for _, h in harms]), np.array(ratios_db))
    return [
        reader.read(replace(host, samples_g=changed), [NORMAL], group, [channel], lineless=True),
        reader.read(replace(host, samples_g=harmed), labels, group, [channel] * len(labels)),
    ]


def adopt(
    synthetic: Examples, recorded: Examples, states: Sequence[str], has_combs: bool
) -> Examples:
    """Relabel synthetic examples for a model of the user's own states.

    A synthetic fault type joins the state that bears its name, or the only state whose recordings
    show its lines. A type that several states show is left out, and one that none shows is a
    stranger: that is how the encoder learns what the faults it was not given look like.
    """
    labels = synthetic.labels.astype(object)
    labels[labels == DAMAGED] = UNKNOWN
    for fault in FAULTS if has_combs else ():
        showing = [
            state
            for state in states[1:]
            if _share_showing(recorded.rows[recorded.labels == state], fault) >= _SHOWN_SHARE
        ]
        homes = [fault] if fault in states else showing or [UNKNOWN]
        labels[synthetic.labels == fault] = homes[0] if len(homes) == 1 else ""
    adopted = replace(
        synthetic, labels=labels.astype(str), exact=synthetic.exact & (labels == UNKNOWN)
    )
    return adopted[labels != ""]


def _share_showing(rows: Floats, fault: Fault) -> float:
    combs = rows[:, : len(COMBS) * TEETH].reshape(len(rows), len(COMBS), TEETH)
    heights = combs[:, [COMBS.index(each) for each in FAULTS], :2].mean(axis=2)
    leads = heights.argmax(axis=1) == FAULTS.index(fault)
    return float(np.mean(leads & (heights.max(axis=1) > _CLEAR_HEIGHT)))
