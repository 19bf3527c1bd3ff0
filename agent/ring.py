"""The bounded buffer between the thread that reads the sensor and a consumer.

Blocks are gathered into portions that end where a measurement ends. The consumer so wakes once
per measurement, and a consumer that falls behind loses whole measurements. Were single blocks
dropped, every measurement would have a hole and none would ever be analysed.
"""

import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

from agent.measurements import measurement_length
from firmware_bridge.reconnect import SourceNotice
from firmware_bridge.source import SampleBlock

CAPACITY_S = 10.0
"""Of live signal: room for loading a model, or for a memory card that stalls."""
_MAX_PORTIONS = 1000
_MIN_PORTIONS = 2


@dataclass(frozen=True, slots=True)
class Portion:
    """At most one measurement of unbroken signal; no blocks when only the notice changed."""

    blocks: tuple[SampleBlock, ...]
    notice: SourceNotice | None
    """The source's latest word. Every portion repeats it, so that shedding cannot lose it."""

    @property
    def samples(self) -> int:
        return sum(block.samples_g.shape[1] for block in self.blocks)

    @property
    def seconds(self) -> float:
        return self.samples / self.blocks[0].rate_hz if self.blocks else 0.0


class Ring:
    """One thread calls `put`, and another `take`.

    `seconds` is the length of a measurement; with None, every block is a portion.
    """

    def __init__(self, seconds: float | None, capacity_s: float = CAPACITY_S) -> None:
        self.seconds = seconds
        self.shed_measurements = 0
        self.shed_samples = 0
        self._capacity_s = capacity_s
        self._blocks: list[SampleBlock] = []
        self._samples = 0
        self._notice: SourceNotice | None = None
        self._portions: deque[Portion] = deque()
        self._after_shedding = False
        self._closed = False
        self._room = threading.Condition()
        self._bell: SimpleQueue[None] = SimpleQueue()

    def put(self, item: SampleBlock | SourceNotice) -> None:
        """Never waits for a live block. A replayed block waits for room, and is never shed."""
        if isinstance(item, SourceNotice):
            if item.status == "failure" and self._blocks:
                self._seal()
            self._notice = item
            self._append(Portion((), item))
            return
        if self._blocks and not _continues(self._blocks[-1], item):
            self._seal()
        count = item.samples_g.shape[1]
        length = measurement_length(self.seconds, item.rate_hz) if self.seconds else count
        while item.samples_g.shape[1] > (missing := max(length - self._samples, 1)):
            head, item = _split(item, missing)
            self._blocks.append(head)
            self._seal()
        self._blocks.append(item)
        self._samples += item.samples_g.shape[1]
        if self._samples >= length or item.ends_recording:
            self._seal()

    def take(self, timeout_s: float) -> Portion | None:
        """The oldest portion; None after `timeout_s`, or sooner on `wake`."""
        if not self._portions and not self._closed:
            with suppress(Empty):
                self._bell.get(timeout=timeout_s)
        with self._room:
            if not self._portions:
                return None
            portion = self._portions.popleft()
            if self._after_shedding and portion.blocks:
                self._after_shedding = False
                first, *rest = portion.blocks
                portion = Portion((replace(first, gap=True), *rest), portion.notice)
            self._room.notify()
        return portion

    def wake(self) -> None:
        """End the wait in `take`. Safe in a signal handler."""
        if self._bell.empty():
            self._bell.put(None)

    def close(self) -> None:
        """From either side: nobody waits from now on."""
        with self._room:
            self._closed = True
            self._room.notify()
        self.wake()

    @property
    def drained(self) -> bool:
        return self._closed and not self._portions

    def _seal(self) -> None:
        self._append(Portion(tuple(self._blocks), self._notice))
        self._blocks, self._samples = [], 0

    def _append(self, portion: Portion) -> None:
        with self._room:
            if portion.blocks and portion.blocks[0].replay:
                self._room.wait_for(lambda: len(self._portions) < _MIN_PORTIONS or self._closed)
            elif portion.blocks or len(self._portions) >= _MAX_PORTIONS:
                self._shed_if_full()
            self._portions.append(portion)
        self.wake()

    def _shed_if_full(self) -> None:
        """Shed all that waits. Keeping any would leave the verdicts late for good."""
        waiting_s = [portion.seconds for portion in self._portions if portion.blocks]
        if len(self._portions) >= _MAX_PORTIONS or (
            len(waiting_s) >= _MIN_PORTIONS and sum(waiting_s) >= self._capacity_s
        ):
            self.shed_measurements += len(waiting_s)
            self.shed_samples += sum(portion.samples for portion in self._portions)
            self._portions.clear()
            self._after_shedding = True


def same_layout(one: SampleBlock, other: SampleBlock) -> bool:
    return (len(one.samples_g), one.rate_hz) == (len(other.samples_g), other.rate_hz)


def _continues(last: SampleBlock, block: SampleBlock) -> bool:
    return same_layout(last, block) and not block.gap and not block.starts_recording


def _split(block: SampleBlock, count: int) -> tuple[SampleBlock, SampleBlock]:
    return (
        replace(block, samples_g=block.samples_g[:, :count], ends_recording=False),
        replace(block, samples_g=block.samples_g[:, count:], gap=False, starts_recording=False),
    )
