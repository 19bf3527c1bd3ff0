"""The long-running agent: its threads, its signals and its word to systemd.

The reader thread fills the ring, the main thread analyses, and the publisher has threads of its
own. A tool's request is carried out by the main thread, between two measurements.
"""

import logging
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

from agent import control
from agent.commissioning.next_step import training_commands
from agent.config import Config
from agent.data_folder import locked
from agent.journal import NOTICE
from agent.listening import relay
from agent.memory import keep_working_memory
from agent.notify import Notifier
from agent.outputs.publisher import Publisher
from agent.reader import Reader
from agent.watch import Watch
from agent.wording import printable
from firmware_bridge.errors import InputError

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_TURN_S = 1.0
_LAST_PORTIONS_S = 2.0
_LOCK_PATIENCE_S = 3.0
"""A tool holds the lock for a moment when it finds no service."""

log = logging.getLogger(__name__)


def run(config: Config, config_path: Path) -> None:
    """Until SIGTERM or SIGINT, or the end of a replay."""
    folder, notifier = config.device.data_dir, Notifier()
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    with locked(folder, _LOCK_PATIENCE_S) as require_folder, ExitStack() as stack:
        with suppress(OSError):
            for draft in [*folder.glob(".*.part"), *folder.glob("baseline/.*.part")]:
                draft.unlink()
        publisher = Publisher(config)
        stack.callback(publisher.stop)
        next_step = f"Next: {training_commands(config, config_path)[0]}"
        watch = Watch(config, publisher, next_step, time.monotonic(), waits=notifier.is_supervised)
        keep_working_memory()
        rpm = (lambda: publisher.speed().rpm) if config.machine.speed_topic else None
        # At boot a port may be busy for a moment, and systemd would not start the agent again.
        reader = Reader(config.source, watch.ring, rpm, waits=notifier.is_supervised)
        loop = _Loop(watch, reader, notifier)
        for number in _STOP_SIGNALS:
            signal.signal(number, loop.stop)
        try:
            stack.enter_context(control.serving(folder, loop.answer))
        except OSError as cause:
            log.warning(
                "the tools cannot reach this agent: no socket in %s (%s). Check the disk.",
                folder,
                cause.strerror,
            )
        with reader:
            # Only now: an agent that is refused the port must not push its twin off the broker.
            publisher.start()
            stack.callback(watch.finish)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            loop.run(require_folder)
        loop.finish()
    log.log(NOTICE, "stopped.")


class _Loop:
    def __init__(self, watch: Watch, reader: Reader, notifier: Notifier) -> None:
        self._notifier = notifier
        self._watch = watch
        self._reader = reader
        self._requests: deque[tuple[control.Change | control.Inquire, Future[object]]] = deque()
        self._stopping = False

    def run(self, require_folder: Callable[[], None]) -> None:
        watch, notifier = self._watch, self._notifier
        ping_due_s = 0.0
        notifier.ready()
        while not self._stopping and not watch.ring.drained:
            portion = watch.ring.take(min(_TURN_S, notifier.interval_s))
            now_s = time.monotonic()
            watch.step(portion, now_s)
            while self._requests:
                self._carry_out(*self._requests.popleft())
            if now_s >= ping_due_s:
                ping_due_s = now_s + notifier.interval_s
                require_folder()
                notifier.alive(printable(watch.headline))
        notifier.stopping()

    def finish(self) -> None:
        """Analyse what has been read already."""
        deadline_s = time.monotonic() + _LAST_PORTIONS_S
        while (now_s := time.monotonic()) < deadline_s and (portion := self._watch.ring.take(0)):
            self._watch.step(portion, now_s)

    def stop(self, *_: object) -> None:
        self._stopping = True
        self._watch.ring.wake()

    def answer(self, request: control.Request) -> Iterator[object]:
        """Runs in the thread that attends to the tool."""
        if isinstance(request, control.Listen):
            yield from relay(self._reader)
        else:
            reply: Future[object] = Future()
            self._requests.append((request, reply))
            self._watch.ring.wake()
            yield reply.result()

    def _carry_out(self, request: control.Change | control.Inquire, reply: Future[object]) -> None:
        try:
            if isinstance(request, control.Inquire):
                reply.set_result(self._watch.snapshot())
            else:
                reply.set_result(self._watch.change(request))
        except InputError as refusal:
            if isinstance(request, control.Deploy):
                log.warning("model: a new one was refused, and nothing changed: %s", refusal)
            reply.set_exception(refusal)
