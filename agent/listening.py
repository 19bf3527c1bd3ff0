"""The live signal for a tool: through the service while that holds the sensor, else directly."""

from collections.abc import Generator, Iterator
from typing import Any

import msgspec
import numpy as np

from agent import control
from agent.config import Config
from agent.reader import Reader
from agent.ring import Portion, Ring
from firmware_bridge.reconnect import SourceNotice
from firmware_bridge.source import SampleBlock

_HEARTBEAT_S = 1.0


class _SentBlock(msgspec.Struct):
    channels: int
    float32: bytes
    others: dict[str, Any]


class _SentPortion(msgspec.Struct):
    blocks: list[_SentBlock]
    notice: SourceNotice | None


def listen(config: Config) -> Generator[Portion, None, None]:
    """Each block as it arrives; an empty portion each second, so that the caller can give up."""
    if link := control.find_service(config.device.data_dir):
        for sent in control.replies(link, control.Listen(), _SentPortion):
            yield Portion(tuple(map(_unpack, sent.blocks)), sent.notice)
    else:
        ring = Ring(None)
        with Reader(config.source, ring):
            yield from _drain(ring)


def relay(reader: Reader) -> Iterator[object]:
    """The service's side of `listen`."""
    ring = Ring(None)
    with reader.tap(ring):
        for portion in _drain(ring):
            yield _SentPortion(list(map(_pack, portion.blocks)), portion.notice)


def _drain(ring: Ring) -> Iterator[Portion]:
    portion = Portion((), None)
    while not ring.drained:
        portion = ring.take(_HEARTBEAT_S) or Portion((), portion.notice)
        yield portion


def _pack(block: SampleBlock) -> _SentBlock:
    names = SampleBlock.__dataclass_fields__.keys() - {"samples_g"}
    others = msgspec.to_builtins({name: getattr(block, name) for name in names}, enc_hook=float)
    return _SentBlock(len(block.samples_g), block.samples_g.tobytes(), others)


def _unpack(sent: _SentBlock) -> SampleBlock:
    samples_g = np.frombuffer(sent.float32, np.float32).reshape(sent.channels, -1)
    return SampleBlock(samples_g, **sent.others)
