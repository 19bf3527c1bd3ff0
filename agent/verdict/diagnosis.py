"""Names the failing part of a bearing from the envelope spectra of recent measurements.

Sound bearings show fault frequencies too, because the load shifts as each element passes. So a
comb has to be more than present. With a baseline it has to be new: well above the healthy
machine's own lines. Without one it has to be deep: impacts must carry a real share of the power.
"""

import statistics
from collections import deque
from dataclasses import dataclass

import numpy as np

from agent.bearings import FaultOrders
from agent.dsp.envelope import Envelope, envelope_spectra
from agent.dsp.shaft import refined_rpm
from agent.models.bundle import Section
from agent.readings import Fault
from agent.signals import Signals
from agent.verdict.combs import AVERAGED, SHIFTS, Combs, comb_orders, fault_orders, middle
from agent.verdict.stretches import MIN_TURNS, Joiner, turns_in, why_blind
from agent.verdict.usual_envelope import UsualEnvelope

SUSTAINED_HEIGHT = 2.5
CHANCE_HEIGHT = 4.5
"""A comb's power must reach SUSTAINED_HEIGHT + CHANCE_HEIGHT / measurements averaged."""
WHITENED_DEPTH = 0.10
PLAIN_DEPTH = 0.25
CAGE_DEPTH = 4.0
"""Times the other depths: any damage, and many a sound bearing, beats with the cage a little."""
LEAD = 1.25
SLIP = 0.025
"""How far a real bearing's lines stray from its kinematic orders."""
_MAINS_BEATS_HZ = (100.0, 120.0)
_LOCK_SHARE = 0.003
_CAGE_LINES = 6
_WORTH_A_LOOK = 0.5
_PREFER_STATED = (1 - 1e-3 * np.abs(np.log(SHIFTS))).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    fault: Fault | None
    """None also when the evidence `raises` but fits two parts about equally."""
    raises: bool
    """The evidence is enough for a warning."""
    score: float
    """1.0 is the threshold."""
    strength: float
    """RMS in g of what beats at the fault frequency: the largest is the likeliest source."""
    evidence: str


_QUIET = "no fault frequency stands out"


@dataclass(frozen=True, slots=True)
class _Candidate:
    fault: Fault
    hz: float
    height: float
    """Amplitude of the middle harmonic, over the baseline's or else over the noise."""
    stands_out: bool
    depth: float
    """1.0 is what it takes without a baseline."""
    score: float
    strength: float


class Diagnoser:
    """One channel's diagnosis."""

    def __init__(
        self, orders: FaultOrders, baseline: Section | None, sensitivity: float = 1.0
    ) -> None:
        self._bearing = orders
        self._faults = list(fault_orders(orders).items())
        self._orders = comb_orders(orders)
        self._usual = UsualEnvelope(baseline) if baseline else None
        self._sensitivity = sensitivity
        self.reset()

    def reset(self) -> None:
        """Forget the recent measurements."""
        self._joiner = Joiner()
        self._combs: Combs | None = None
        self._kind: tuple[int, bool] | None = None
        self._speeds: deque[tuple[float, float | None]] = deque(maxlen=AVERAGED)
        self._last: Diagnosis | None = None

    def update(self, signals: Signals, channel: int) -> Diagnosis | None:
        """None where nothing can be said: see `why_blind`, and the first seconds of a slow shaft."""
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
        if self._combs is None or self._kind != (bands, has_baseline):
            self._combs, self._kind = Combs(self._orders, bands), (bands, has_baseline)
        self._combs.add(envelope, channel, rpm, usual)
        self._speeds.append((rpm, refined_rpm(envelope, channel, rpm)))
        candidates = self._candidates(self._combs, envelope, channel, has_baseline)
        return _decide(candidates, "baseline" if has_baseline else "the noise")

    def _candidates(
        self, combs: Combs, envelope: Envelope, channel: int, has_baseline: bool
    ) -> list[_Candidate]:
        """Each fault's best comb, unless something else explains it."""
        whitened = np.array(envelope.whitened)
        plain = len(whitened) - int(whitened.sum())
        heights, needed = middle(combs.average()), _needed_height(combs.count)
        if has_baseline:
            ratings = np.maximum(heights / needed, middle(combs.latest()) / _needed_height(1))
        else:
            ratings = heights[..., plain:] / needed
        by_shift = np.ascontiguousarray(ratings.transpose(2, 0, 1)).max(axis=0) * _PREFER_STATED

        candidates = []
        for index, shift in enumerate(by_shift.argmax(axis=1).tolist()):
            fault, order = self._faults[index]
            rating = float(by_shift[index, shift]) * self._sensitivity
            hz = order * SHIFTS[shift] * self._speeds[-1][0] / 60
            if rating < _WORTH_A_LOOK or not self._is_bearing(order, shift, envelope.line_hz):
                continue
            if fault == "cage" and hz < _CAGE_LINES * envelope.line_hz:
                continue
            _, second, first = np.sort(combs.depths(index, shift), axis=0)
            depths = np.sqrt(first * second)
            depth = float((depths / np.where(whitened, WHITENED_DEPTH, PLAIN_DEPTH)).max())
            depth *= self._sensitivity / (CAGE_DEPTH if fault == "cage" else 1)
            is_enough = has_baseline and fault != "cage"
            candidates.append(
                _Candidate(
                    fault=fault,
                    hz=hz,
                    height=float(np.sqrt(by_shift[index, shift] * needed)),
                    stands_out=rating >= 1,
                    depth=depth,
                    score=rating if is_enough else min(rating, depth),
                    strength=float(np.sqrt(depths @ envelope.powers_g2[channel])),
                )
            )
        return candidates

    def _is_bearing(self, order: float, shift: int, line_hz: float) -> bool:
        """Whether a comb lies where the bearing can put it, and is not the shaft's or the mains'."""
        if shift in (0, len(SHIFTS) - 1):
            return False
        ratios = [seen / stated for stated, seen in self._speeds if seen]
        true = statistics.median(ratios) if 2 * len(ratios) > len(self._speeds) else None
        share = float(SHIFTS[shift])
        if true and min(abs(share - 1), abs(share / true - 1)) > SLIP:
            return False
        shaft_hz = self._speeds[-1][0] / 60
        if _is_multiple(order * share * shaft_hz, shaft_hz * (true or 1), line_hz):
            return False
        return not any(
            _is_multiple(order * share * rpm / 60, beat_hz, line_hz)
            for rpm in {stated for stated, _ in self._speeds}
            for beat_hz in _MAINS_BEATS_HZ
        )


def _needed_height(measurements: int) -> float:
    return SUSTAINED_HEIGHT + CHANCE_HEIGHT / measurements


def _is_multiple(hz: float, base_hz: float, line_hz: float) -> bool:
    nearest_hz = max(round(hz / base_hz), 1) * base_hz
    return abs(hz - nearest_hz) <= line_hz / 2 + _LOCK_SHARE * hz


def _decide(candidates: list[_Candidate], reference: str) -> Diagnosis:
    """Sidebands and shared harmonics lend one fault's lines to the others: the deepest wins."""
    score = max((candidate.score for candidate in candidates), default=0.0)
    if score < 1:
        return Diagnosis(None, False, score, 0.0, _QUIET)
    best, *others = sorted((c for c in candidates if c.stands_out), key=lambda c: -c.depth)
    rivals = [other for other in others if other.depth * LEAD > best.depth]
    evidence = " or ".join(
        f"{each.fault.replace('_', ' ')}: {each.hz:.0f} Hz and its harmonics at"
        f" {each.height:.1f}x {reference}"
        for each in (best, *rivals)
    )
    return Diagnosis(None if rivals else best.fault, True, score, best.strength, evidence)
