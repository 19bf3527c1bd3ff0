"""Dead signals that look alive: hum on an open input, a looping buffer, a drive that says 0.

The plain sensor checks pass these, and health would call some of them sound.
"""

from collections.abc import Sequence

from agent.dsp.overall import Overall
from agent.dsp.texture import Texture, textures
from agent.models.bundle import RunningSignature
from agent.signals import Signals
from agent.verdict.channel import ChannelModels
from agent.verdict.sensor import Finding, inspect_channels, steady_rms_g, stillness
from firmware_bridge.source import Floats

WHITE_FLATNESS = 0.96
_COLOURED_FLATNESS = 0.85
_LOUDER = 1.5
_DEAF_SHARE = 0.25
_FAINT_SHARE = 0.45
"""Just under the 6 dB of gain that a remounted sensor may harmlessly lose."""
_COAST_DOWN_S = 120.0
_LOOP_SAMPLES = 128
_LOOP_MEASUREMENTS = 10

LOOPING = Finding(
    "unknown",
    "failure",
    "the sensor sends the same samples over and over",
    "Switch the sensor off and on, and check its firmware.",
)
_SHAKES_AT_REST = Finding(
    "unknown",
    "maintenance",
    "the drive reports a standing shaft, but the machine vibrates as if it were running",
    "Check what publishes on machine.speed_topic.",
)


class Liveness:
    def __init__(self, speed_is_measured: bool) -> None:
        self._speed_is_measured = speed_is_measured
        self._loops: dict[int, LoopWatch] = {}
        self._at_rest_s = 0.0

    def inspect(
        self,
        signals: Signals,
        figures: Sequence[Overall],
        channels: Sequence[ChannelModels],
        live: bool,
    ) -> list[Finding | None]:
        """The plain findings, amended. A channel without a model has no signature."""
        measurement, signatures = signals.measurement, [each.signature for each in channels]
        heard = textures(signals.spectrum) if any(signatures) else []
        floors_g = [each.stopped_below_g for each in channels]
        for index, signature in enumerate(signatures):
            # A shaft tone may set the floor, and vanish with balancing while the bearing rings.
            if signature and 0 < figures[index].rms_g < floors_g[index]:
                lasting = steady_rms_g(measurement.samples_g[index], figures[index])
                high_g = heard[index].high_rms_g * lasting / figures[index].rms_g
                floors_g[index] *= high_g <= _LOUDER * signature.high_rms_g[1]
        findings = inspect_channels(
            measurement, figures, floors_g, speed_is_measured=self._speed_is_measured
        )
        reviewed = list(findings)
        turns = self._speed_is_measured and measurement.rpm is not None
        is_at_rest = turns and any(each and each.level == "stopped" for each in findings)
        self._at_rest_s = self._at_rest_s + measurement.seconds if is_at_rest else 0.0

        silent = {}
        for index, (finding, signature) in enumerate(zip(findings, signatures, strict=True)):
            why = signature and _silence(signature, heard[index], figures[index])
            if finding is None or finding.level is None:
                loop = self._loops.setdefault(index, LoopWatch())
                if live and loop.repeats(measurement.samples_g[index]):
                    reviewed[index] = LOOPING
                elif why:
                    silent[index] = why
            elif finding.level == "stopped" and signature and self._at_rest_s > _COAST_DOWN_S:
                shakes = not why and heard[index].high_rms_g >= signature.high_rms_g[0]
                reviewed[index] = _SHAKES_AT_REST if shakes else finding
        others_run = any(each is None and i not in silent for i, each in enumerate(reviewed))
        for index, why in silent.items():
            reviewed[index] = stillness(why, others_run, turns)
        return reviewed


def _silence(running: RunningSignature, heard: Texture, figures: Overall) -> str | None:
    """Damage only ever adds high frequencies. What is far louder than usual is always judged."""
    quietest_g, loudest_g = running.high_rms_g
    if figures.rms_g > 2 * running.rms_g[1]:
        return None
    if heard.high_rms_g < _DEAF_SHARE * quietest_g:
        return (
            f"only slow vibration or hum is left: {heard.high_rms_g:.2g} g RMS at high frequencies,"
            f" where the running machine gave {quietest_g:.2g} g"
        )
    if max(figures.rms_g / running.rms_g[0], heard.high_rms_g / quietest_g) < _FAINT_SHARE:
        return (
            f"vibration of {figures.rms_g:.2g} g RMS is far under the {running.rms_g[0]:.2g} g of"
            " the quietest running"
        )
    is_noise = running.flatness < _COLOURED_FLATNESS and heard.flatness > WHITE_FLATNESS
    if is_noise and heard.high_rms_g < _LOUDER * loudest_g:
        return "the signal is featureless noise, with none of the running machine's resonances"
    return None


class LoopWatch:
    """Noise never repeats itself exactly, so a short stretch is looked for in what follows it."""

    def __init__(self) -> None:
        self._stretch = b""
        self._age = self._since_repeat = _LOOP_MEASUREMENTS

    def repeats(self, samples_g: Floats) -> bool:
        data, start = samples_g.tobytes(), 0
        if self._age >= _LOOP_MEASUREMENTS:
            head = samples_g[:_LOOP_SAMPLES]
            is_telling = len(set(head.tolist())) > 4
            self._stretch, self._age, start = head.tobytes() if is_telling else b"", 0, 1
        self._age += 1
        self._since_repeat += 1
        if self._stretch and data.find(self._stretch, start) >= 0:
            self._since_repeat = 0
        return self._since_repeat < _LOOP_MEASUREMENTS
