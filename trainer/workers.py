"""Long steps of training, side by side in processes of their own.

Threads would not do: the networks are so small that most of their time is spent in Python.
"""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeAlias, TypeVar, cast

from trainer.progress import Progress

Result = TypeVar("Result")
Job: TypeAlias = Callable[[Progress], Result]

_MOST_WORKERS = 4
_MEMORY_PER_WORKER = 1.5e9
"""Several times what one takes: a small device needs the rest for its agents."""


def affordable_workers() -> int:
    """How many processes this machine has the cores and the memory for."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cores = os.cpu_count() or 1
    return min(cores, _MOST_WORKERS, int(memory / _MEMORY_PER_WORKER)) if cores > 1 else 0


@contextmanager
def in_background(
    jobs: Sequence[tuple[Callable[[], Job[Result]], Progress]], workers: int
) -> Iterator[Iterator[Result]]:
    """Gives the jobs' results in order. Leaving early ends those that still run.

    Each job is made only when its turn comes, and then pickled. With no workers, the jobs run in
    this process as their results are asked for.
    """
    if not workers:
        yield (make()(progress) for make, progress in jobs)
        return
    is_over = threading.Event()
    threads = ThreadPoolExecutor(workers)
    try:
        futures = [threads.submit(_attend, make, progress, is_over) for make, progress in jobs]
        yield map(Future.result, futures)
    finally:
        is_over.set()
        threads.shutdown(cancel_futures=True)


def _attend(
    make: Callable[[], Job[Result]], progress: Progress, is_over: threading.Event
) -> Result:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(theirs,))
    with theirs:
        process.start()
    try:
        ours.send(make())
        while not is_over.is_set():
            if not ours.poll(0.1):
                continue
            match ours.recv():
                case float(share):
                    progress(share)
                case Exception() as failure:
                    raise failure
                case [result]:
                    return cast(Result, result)
        raise CancelledError
    except (EOFError, ConnectionError) as cause:
        raise ChildProcessError(
            "a training process was killed, most likely for lack of memory. Pass --workers 0."
        ) from cause
    finally:
        ours.close()
        process.kill()
        process.join()


def _work(pipe: Connection) -> None:
    """If the main process is gone, the next word of progress ends this one too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        job = pipe.recv()
        try:
            pipe.send([job(lambda share: pipe.send(float(share)))])
        except Exception as failure:
            failure.add_note(traceback.format_exc())
            pipe.send(failure)
