"""CPU time of the 38 features beside the plain reference and the FFT alone, on one thread."""

import time
import timeit
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from agent.dsp.features import window_features
from agent.measurements import WINDOW
from benchmarks.reference_features import reference_features

RATE_HZ = 25_600.0
WINDOWS = 39
"""One second of three axes."""


def main() -> None:
    windows = np.random.default_rng(0).standard_normal((WINDOWS, WINDOW), np.float32)

    def microseconds(work: Callable[[], object], calls: int) -> float:
        runs = timeit.repeat(work, timer=time.process_time, number=calls, repeat=9)
        return 1e6 * min(runs) / calls / WINDOWS

    with threadpool_limits(1):
        plain = microseconds(lambda: [reference_features(each, RATE_HZ) for each in windows], 2)
        ours = microseconds(lambda: window_features(windows, RATE_HZ), 100)
        floor = microseconds(lambda: np.fft.rfft(windows, norm="forward"), 100)
    print(f"scipy and PyWavelets, a window at a time  {plain:7.1f} µs a window")
    print(f"bearingwatch                              {ours:7.1f} µs, {plain / ours:.0f}x faster")
    print(f"the FFT alone                             {floor:7.1f} µs")


if __name__ == "__main__":
    main()
