"""Names the failing part of a bearing from the envelope spectra of recent measurements."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from agent.bearings import FaultOrders
from agent.models.bundle import Section
from agent.readings import Fault
from agent.signals import Signals
from firmware_bridge.source import Floats

_SPEED_ERRORS = np.linspace(0.98, 1.02, 41)
_THRESHOLD = 4.0


@dataclass(frozen=True, slots=True)
class Diagnosis:
    fault: Fault | None
    raises: bool
    """The evidence is enough for a warning."""
    score: float
    """1.0 is the threshold."""
    strength: float
    """Comparable between channels: the largest is the likeliest source."""
    evidence: str


class Diagnoser:
    """One channel's diagnosis."""

    def __init__(
        self, orders: FaultOrders, baseline: Section | None, sensitivity: float = 1.0
    ) -> None:
        self._orders: dict[Fault, float] = {
            "outer_race": orders.bpfo,
            "inner_race": orders.bpfi,
            "rolling_element": 2 * orders.bsf,
        }
        self._sensitivity = sensitivity
        self._recent: deque[Floats] = deque(maxlen=3)

    def reset(self) -> None:
        self._recent.clear()

    def update(self, signals: Signals, channel: int) -> Diagnosis:
        rpm = signals.measurement.rpm
        assert rpm is not None
        combs = [
            [
                signals.envelope.on_orders(rpm, order * harmonic * _SPEED_ERRORS)[channel]
                for harmonic in (1, 2, 3)
            ]
            for order in self._orders.values()
        ]
        self._recent.append(np.array(combs))
        heights = np.exp(np.log(np.mean(self._recent, axis=0) + 1e-6).mean(axis=1)).max(axis=(1, 2))
        fault, height = list(self._orders)[heights.argmax()], float(heights.max())
        score = height * self._sensitivity / _THRESHOLD
        if score < 1:
            return Diagnosis(None, False, score, height, "no fault frequency stands out")
        evidence = f"{fault.replace('_', ' ')}: {self._orders[fault] * rpm / 60:.0f} Hz"
        return Diagnosis(fault, True, score, height, f"{evidence} at {height:.0f}x the noise")
