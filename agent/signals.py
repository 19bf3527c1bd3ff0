"""Everything that is derived from one measurement, each part computed at most once."""

from functools import cached_property

import numpy as np

from agent.dsp.envelope import Envelope, envelope_spectra
from agent.dsp.features import window_features
from agent.dsp.spectrum import Spectrum, whole_spectrum
from agent.measurements import WINDOW, Measurement
from firmware_bridge.source import Floats


class Signals:
    """The models' view of a measurement, the same in training and on the device."""

    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement

    @cached_property
    def windows(self) -> Floats:
        """(channels, windows, WINDOW). The last window ends at the measurement's end."""
        samples = self.measurement.samples_g
        channels, count = samples.shape
        if spare := count % WINDOW:
            samples = np.concatenate([samples[:, : count - spare], samples[:, -WINDOW:]], axis=1)
        return samples.reshape(channels, -1, WINDOW)

    @property
    def features(self) -> Floats:
        """(channels, windows, 38)."""
        return self._features_and_spectra[0]

    @property
    def spectra(self) -> Floats:
        """(channels, windows, WINDOW // 2): amplitudes in g, without DC."""
        return self._features_and_spectra[1]

    @cached_property
    def spectrum(self) -> Spectrum:
        return whole_spectrum(self.measurement.samples_g, self.measurement.rate_hz)

    @cached_property
    def envelope(self) -> Envelope:
        return envelope_spectra(self.spectrum)

    @cached_property
    def _features_and_spectra(self) -> tuple[Floats, Floats]:
        shape = self.windows.shape[:2]
        features, spectra = window_features(
            self.windows.reshape(-1, WINDOW), self.measurement.rate_hz
        )
        return features.reshape(*shape, -1), spectra.reshape(*shape, -1)
