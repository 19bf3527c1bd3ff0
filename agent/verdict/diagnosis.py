"""Names the failing part of a bearing from the envelope spectra of recent measurements.

Sound bearings show fault frequencies too, because the load shifts as each element passes. So a
comb has to be more than present. With a baseline it has to be new: well above the healthy
machine's own lines. Without one it has to be deep: impacts must carry a real share of the power.
"""

from dataclasses import dataclass

import numpy as np

from agent.bearings import FaultOrders
from agent.dsp.envelope import Envelope, envelope_spectra
from agent.models.bundle import Section
from agent.readings import Fault
from agent.signals import Signals
from agent.verdict.combs import SHIFTS, Combs, comb_height, comb_orders, fault_orders
from agent.verdict.lookalikes import Lookalikes
from agent.verdict.stretches import MIN_TURNS, Joiner, turns_in, why_blind
from agent.verdict.usual_envelope import UsualEnvelope
from firmware_bridge.source import Floats

REAL_RISE = 1.5
CHANCE_RISE = 4.5
"""A comb's power must exceed its reference by REAL_RISE + CHANCE_RISE / measurements averaged."""
WHITENED_DEPTH = 0.10
PLAIN_DEPTH = 0.25
CAGE_DEPTH = 4.0
"""Times the other depths: any damage, and many a sound bearing, beats with the cage a little."""
LEAD = 1.25
"""By how much the deepest comb must exceed the next to be named."""
_MIN_CAGE_LINES = 6
_WORTH_A_LOOK = 0.6
_PREFER_STATED = (1 - 1e-3 * np.abs(np.log(SHIFTS))).astype(np.float32)
"""Breaks the tie between shifts that read the same lines."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    fault: Fault | None
    """None also where the evidence `raises` but fits two parts, or rests on one measurement."""
    raises: bool
    """The evidence is enough for a warning, if it lasts."""
    score: float
    """1.0 is the threshold."""
    strength: float
    """RMS in g of what beats at the fault frequency: the largest is the likeliest source."""
    evidence: str


@dataclass(frozen=True, slots=True)
class _Candidate:
    """One fault's best comb. `lasting`, `sudden`, `depth` and `score` are 1.0 at their threshold."""

    fault: Fault
    hz: float
    height: float
    """Amplitude of the harmonics, over the baseline's or else over the noise."""
    lasting: float
    sudden: float
    depth: float
    score: float
    strength: float


class Diagnoser:
    """One channel's diagnosis.

    `sensitivity` divides the thresholds, but not their share for chance.
    """

    def __init__(
        self, orders: FaultOrders, baseline: Section | None, sensitivity: float = 1.0
    ) -> None:
        self._bearing = orders
        self._faults = list(fault_orders(orders))
        self._orders = comb_orders(orders)
        self._usual = UsualEnvelope(baseline) if baseline else None
        self._sensitivity = sensitivity
        self.reset()

    def reset(self) -> None:
        """Forget the recent measurements."""
        self._joiner = Joiner()
        self._lookalikes = Lookalikes()
        self._combs = Combs(self._orders, 0)
        self._has_baseline = False
        self._suspect: Fault | None = None
        self._last: Diagnosis | None = None

    def update(self, signals: Signals, channel: int) -> Diagnosis | None:
        """None where nothing can be said: see `why_blind`; and in a slow shaft's first turns."""
        measurement = signals.measurement
        rpm = measurement.rpm
        if rpm is None or why_blind(self._bearing, rpm, measurement.seconds, measurement.rate_hz):
            return None
        if turns_in(measurement) >= MIN_TURNS:
            self._last = self._diagnose(signals.envelope, channel, rpm)
        elif (joined := self._joiner.push(measurement, channel)) and joined.rpm:
            envelope = envelope_spectra(joined.samples_g, joined.rate_hz)
            self._last = self._diagnose(envelope, 0, joined.rpm)
        return self._last

    def _diagnose(self, envelope: Envelope, channel: int, rpm: float) -> Diagnosis:
        usual = self._usual.heights(envelope, self._orders, rpm) if self._usual else None
        bands, has_baseline = len(envelope.bands_hz), usual is not None
        if (bands, has_baseline) != (self._combs.bands, self._has_baseline):
            self._combs, self._has_baseline = Combs(self._orders, bands), has_baseline
        self._combs.add(envelope, channel, rpm, usual)
        self._lookalikes.add(envelope, channel, rpm)
        return self._decide(self._candidates(envelope, channel, rpm))

    def _candidates(self, envelope: Envelope, channel: int, rpm: float) -> list[_Candidate]:
        """Each fault's highest comb, unless something else explains it.

        With a baseline, the latest measurement counts alone too, so that a sudden fault does not
        wait for the average. Without one only whitened bands count: tones may beat in the others.
        """
        combs, lookalikes = self._combs, self._lookalikes
        counts = (combs.count, 1) if self._has_baseline else (combs.count,)
        needed = REAL_RISE / self._sensitivity + CHANCE_RISE / np.array(counts, np.float32)
        if self._has_baseline:
            teeth = np.stack([combs.average(slice(None)), combs.latest()], axis=1)
        else:
            teeth = combs.average(slice(envelope.whitened.index(True), None))[:, None]
        ratings = ((comb_height(teeth).max(axis=1) - 1) / needed[:, None, None]).max(axis=0)

        candidates = []
        for index, shift in enumerate((ratings * _PREFER_STATED).argmax(axis=1).tolist()):
            if ratings[index, shift] < _WORTH_A_LOOK:
                continue
            fault, orders = self._faults[index], self._orders[:, index, shift].tolist()
            hz = orders[0] * rpm / 60
            if (
                shift in (0, len(SHIFTS) - 1)
                or not lookalikes.allows(float(SHIFTS[shift]))
                or lookalikes.is_shaft(orders[0])
                or lookalikes.is_mains(orders[0])
                or (fault == "cage" and hz < _MIN_CAGE_LINES * envelope.line_hz)
            ):
                continue
            on_shaft = [False, *(lookalikes.is_shaft(order, 1) for order in orders[1:])]
            heights = comb_height(_discounted(teeth[..., index, shift], on_shaft)).max(axis=1)
            rated = ((heights - 1) / needed).tolist()
            needs_depth = not self._has_baseline or fault == "cage"
            score = max(rated) if rated[-1] >= 1 else rated[0]
            depth = strength = 0.0
            if needs_depth or score >= 1:
                depth, strength = self._weigh(envelope, channel, index, shift, on_shaft)
            if needs_depth:
                score = min(score, depth)
            height = float(heights[int(np.argmax(rated))]) ** 0.5
            candidates.append(
                _Candidate(fault, hz, height, rated[0], rated[-1], depth, score, strength)
            )
        return candidates

    def _weigh(
        self, envelope: Envelope, channel: int, index: int, shift: int, on_shaft: list[bool]
    ) -> tuple[float, float]:
        """A comb's depth, from its two deepest harmonics, over its threshold; and its strength."""
        _, second, first = np.sort(_discounted(self._combs.depths(index, shift), on_shaft), axis=0)
        depths = np.sqrt(first * second)
        needed = np.where(envelope.whitened, WHITENED_DEPTH, PLAIN_DEPTH) / self._sensitivity
        if self._faults[index] == "cage":
            needed *= CAGE_DEPTH
        return float((depths / needed).max()), float(depths @ envelope.powers_g2[channel]) ** 0.5

    def _decide(self, candidates: list[_Candidate]) -> Diagnosis:
        """Sidebands and shared harmonics lend one fault's lines to the others: the deepest wins."""
        suspect, self._suspect = self._suspect, None
        score = max((each.score for each in candidates), default=0.0)
        if score < 1:
            return Diagnosis(None, False, score, 0.0, "no fault frequency stands out")
        standing_out = [each for each in candidates if max(each.lasting, each.sudden) >= 1]
        best, *others = sorted(standing_out, key=lambda each: -each.depth)
        rivals = [other for other in others if other.depth * LEAD > best.depth]
        evidence = " or ".join(
            f"{each.fault.replace('_', ' ')}: {each.hz:.0f} Hz and its harmonics at"
            f" {each.height:.1f}x {'baseline' if self._has_baseline else 'the noise'}"
            for each in (best, *rivals)
        )
        self._suspect = best.fault
        is_named = not rivals and (best.lasting >= 1 or best.fault == suspect)
        return Diagnosis(best.fault if is_named else None, True, score, best.strength, evidence)


def _discounted(teeth: Floats, on_shaft: list[bool]) -> Floats:
    """A harmonic that falls on one of the shaft's counts for no more than the others suggest."""
    if not any(on_shaft):
        return teeth
    doubtful = np.array(on_shaft)
    others = teeth[~doubtful]
    teeth = teeth.copy()
    teeth[doubtful] = np.minimum(teeth[doubtful], np.sqrt(np.abs(others[0] * others[-1])))
    return teeth
