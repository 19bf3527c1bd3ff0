"""Bytes from a serial port, with few wake-ups.

A tty's read buffer holds 4 kB. When it is full the kernel throttles the driver, a USB adapter is
no longer polled, and its own small buffer overflows. Waking for every USB packet, on the other
hand, costs more than all the analysis. So the reader sleeps for as long as the stream takes to fill
a little over half the buffer, and then empties it with one call.
"""

import errno
import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import serial

from firmware_bridge.sources.stream import BLOCK_S, DeviceBusyError, SourceError

BY_ID = Path("/dev/serial/by-id")

_TTY_BUFFER_BYTES = 4096
_BYTES_PER_READ = 2560
_BACKLOG_BYTES = 3800
_LONGEST_PAUSE_S = 0.05
_MAX_CHUNK_BYTES = 256 * 1024

_lasting_names: dict[Path, Path] = {}
"""For each port that has been open, the name by which udev knows the device behind it."""


@contextmanager
def open_port(path: Path, baud: int) -> Iterator[Iterator[bytes]]:
    """Gives what arrives in each `BLOCK_S`, maybe nothing. All that was read precedes an error."""
    # While the old handle is open, a replugged ttyACM0 comes back as ttyACM1.
    device = path if path.exists() else _lasting_names.get(path, path)
    try:
        port = serial.Serial(str(device), baud, timeout=0, exclusive=True)
    except (OSError, termios.error, ValueError) as cause:
        raise _explain(cause, path, baud) from cause
    with port:
        for link in BY_ID.glob("*"):
            if link.resolve() == device.resolve():
                _lasting_names[path] = link
        yield _chunks(port.fileno(), path, baud)


def _chunks(descriptor: int, path: Path, baud: int) -> Iterator[bytes]:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    bytes_per_s = baud / 10
    while True:
        pause_s = _BYTES_PER_READ / max(bytes_per_s, _BYTES_PER_READ / _LONGEST_PAUSE_S)
        started = time.monotonic()
        parts: list[bytes] = []
        size = 0
        try:
            while (spent_s := time.monotonic() - started) < BLOCK_S and size < _MAX_CHUNK_BYTES:
                data = os.read(descriptor, _TTY_BUFFER_BYTES)
                if not data and poller.poll(1000 * (BLOCK_S - spent_s)):
                    data = os.read(descriptor, _TTY_BUFFER_BYTES)
                    if not data:
                        raise OSError(errno.EIO, "hung up")
                parts.append(data)
                size += len(data)
                if not data or len(data) >= _BACKLOG_BYTES:
                    continue
                # The caller's work on a chunk takes the place of the last pause.
                if spent_s + pause_s >= BLOCK_S:
                    break
                time.sleep(pause_s)
        except OSError as cause:
            yield b"".join(parts)
            raise _unplugged(path) from cause
        bytes_per_s = size / max(spent_s, pause_s)
        yield b"".join(parts)


def _explain(cause: Exception, path: Path, baud: int) -> Exception:
    # pyserial wraps the failed call's error, and often drops its number.
    original = cause.__context__ or cause
    match original.args[0] if isinstance(original, OSError | termios.error) else errno.EINVAL:
        case errno.EWOULDBLOCK | errno.EBUSY:
            return DeviceBusyError(
                f"the port {path} is in use by another program, most likely another bearingwatch"
                " agent. Stop that one, or correct source.port."
            )
        case errno.EACCES | errno.EPERM:
            return SourceError(
                f"no permission to open {path}. Add the agent's user to the port's group,"
                " usually dialout, and restart the agent."
            )
        case errno.ENOTTY | errno.EISDIR:
            return SourceError(f"{path} is not a serial port. Correct source.port; see {BY_ID}.")
        case errno.EINVAL:
            return SourceError(f"{path} cannot run at {baud} baud. Correct source.baud.")
        case _:
            return _unplugged(path)


def _unplugged(path: Path) -> SourceError:
    return SourceError(
        f"no sensor is connected at {path}. Check its cable and power, and that source.port is"
        f" its name in {BY_ID}."
    )
