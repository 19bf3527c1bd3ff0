"""CPU time that the serial sources take to turn a pty's bytes into blocks, paced in real time."""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np

from firmware_bridge.feed import Feed
from firmware_bridge.frames import INT16, Frame, Layout, encode_frame
from firmware_bridge.reconnect import acquire
from firmware_bridge.simulation import SimulatedMachine, Simulator
from firmware_bridge.source import Floats, SampleBlock
from firmware_bridge.sources import port
from firmware_bridge.sources.settings import SerialSettings, TextSettings

SECONDS = 15
_WRITES_PER_S = 50
_STEP_G = 2.0**-11

Encoder = Callable[[Floats, int, float], bytes]


def as_frame(samples_g: Floats, counter: int, rate_hz: float) -> bytes:
    codes = np.rint(samples_g.T / _STEP_G).astype("<i2")
    return encode_frame(Frame(Layout(3, INT16, rate_hz, _STEP_G), 0, counter, codes.tobytes()))


def as_text(samples_g: Floats, counter: int, rate_hz: float) -> bytes:
    return b"".join(b"%.3f,%.3f,%.3f\r\n" % tuple(row) for row in samples_g.T.tolist())


def be_sensor(link: Path, encode: Encoder, rate_hz: float) -> None:
    simulator = Simulator(SimulatedMachine(rate_hz=rate_hz, channels=3))
    signal = simulator.generate(SECONDS + 2).samples_g
    length = round(rate_hz / _WRITES_PER_S)
    starts = range(0, signal.shape[1], length)
    writes = [encode(signal[:, start : start + length], start, rate_hz) for start in starts]
    with Feed(link) as feed:
        feed.wait_for_reader()
        started_s = time.monotonic()
        for index, data in enumerate(writes):
            time.sleep(max(started_s + index / _WRITES_PER_S - time.monotonic(), 0))
            feed.write(data)


def cpu_ms_per_s(settings: SerialSettings | TextSettings, encode: Encoder, rate_hz: float) -> float:
    sensor = multiprocessing.Process(target=be_sensor, args=(settings.port, encode, rate_hz))
    sensor.start()
    items = acquire(settings, threading.Event())
    blocks = (item for item in items if isinstance(item, SampleBlock))
    next(blocks)
    started_s, signal_s = time.process_time(), 0.0
    while signal_s < SECONDS:
        signal_s += next(blocks).samples_g.shape[1] / rate_hz
    spent_s = time.process_time() - started_s
    sensor.kill()
    sensor.join()
    items.close()
    return 1000 * spent_s / signal_s


def main() -> None:
    print("Three axes; milliseconds of CPU per second of signal")
    for name, encode, rate_hz in (("frames", as_frame, 25_600.0), ("text", as_text, 3200.0)):
        for driver in ("UART or pty", "USB"):
            as_usb = mock.patch.object(port, "_UNTHROTTLED_MAJORS", set[int]())
            with tempfile.TemporaryDirectory() as at, as_usb if driver == "USB" else nullcontext():
                link = Path(at) / "sensor"
                settings = (
                    TextSettings(port=link, baud=921_600, rate_hz=rate_hz)
                    if encode is as_text
                    else SerialSettings(port=link)
                )
                cost = cpu_ms_per_s(settings, encode, rate_hz)
            print(f"{name:6} {rate_hz:6g} Hz  read at the pace for {driver:11} {cost:5.1f}")


if __name__ == "__main__":
    main()
