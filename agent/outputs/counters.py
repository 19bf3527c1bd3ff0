"""The few facts that must outlive the store, and the pair of small files that keeps them."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec

from agent.readings import Standing

_RESERVED_BYTES = 4096


Table: TypeAlias = Literal["events", "outbox"]


class Tally(msgspec.Struct, frozen=True):
    readings: int = 0
    events: int = 0

    @staticmethod
    def one(table: Table) -> "Tally":
        return Tally(readings=1) if table == "outbox" else Tally(events=1)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.readings + other.readings, self.events + other.events)


class ChannelCounter(msgspec.Struct, frozen=True, kw_only=True):
    seq: int = 0
    standing: Standing | None = None
    measuring: bool = False
    """The last reading was not `unknown`, so a broker may still show it."""


class Counters(msgspec.Struct, frozen=True, kw_only=True):
    epoch: int
    revision: int = 0
    """Rises with every change, so that two copies can be told apart."""
    channels: dict[str, ChannelCounter] = {}
    order: tuple[str, ...] = ()
    """The channels in use, by their position in the signal."""
    last_id: int = 0
    latest_id: int = 0
    """The first of the readings that were made last."""
    connections: int = 0
    dropped: Tally = Tally()
    stored: Tally = Tally()
    """Undelivered and in the store."""
    held: Tally = Tally()
    """Undelivered and in memory only: lost if the process ends."""
    exact: bool = False
    """The ledger is synced before each publication, so no number beyond these has gone out."""

    @property
    def standing(self) -> dict[str, Standing]:
        return {name: each.standing for name, each in self.channels.items() if each.standing}

    def renewed(self) -> "Counters":
        """The same standing under a new epoch, in which every channel counts from 1 again."""
        channels = {
            name: msgspec.structs.replace(channel, seq=0) for name, channel in self.channels.items()
        }
        return msgspec.structs.replace(self, epoch=new_epoch(), channels=channels)


def new_epoch() -> int:
    """Random, since neither the time nor an earlier epoch may be known. Fits in an Int32."""
    return 1 + int.from_bytes(os.urandom(4)) % (2**31 - 1)


class Ledger:
    """Two files, each one line of JSON and its checksum.

    They are overwritten in place and one after the other: a full disk needs to find no new block,
    and a power cut tears at most one of them.
    """

    def __init__(self, data_dir: Path) -> None:
        self._paths = [data_dir / "counters.a", data_dir / "counters.b"]

    def read(self) -> Counters | None:
        copies = []
        for path in self._paths:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                text, checksum, _ = path.read_bytes().split(b"\n", 2)
                if zlib.crc32(text) == int(checksum):
                    copies.append(msgspec.json.decode(text, type=Counters))
        return max(copies, key=lambda copy: copy.revision, default=None)

    def write(self, counters: Counters, *, sync: bool) -> None:
        """With `sync` both copies reach the medium, else one in due course. Raises OSError."""
        text = msgspec.json.encode(counters)
        record = b"%s\n%d\n" % (text, zlib.crc32(text))
        for path in self._paths if sync else self._paths[:1]:
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+b") as file:
                is_short = os.fstat(file.fileno()).st_size < _RESERVED_BYTES
                file.write(record.ljust(_RESERVED_BYTES) if is_short else record)
                file.flush()
                if sync:
                    os.fsync(file.fileno())
