"""Which memory the agent holds on to, and which it hands back to the kernel."""

import ctypes
import mmap
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

_WORKING_BYTES = 16 * 2**20
_SPILL_FROM_BYTES = 2**20


def keep_working_memory() -> None:
    """Call it after the models are loaded, so that what loading needs is still handed back.

    glibc trims the heap as soon as a little of it is free, and the next measurement then spends a
    third of its time on page faults. Once a large block has been freed, it keeps twice that much
    (see M_MMAP_THRESHOLD in mallopt(3)). The block is never touched, so it takes no memory.
    """
    np.empty(_WORKING_BYTES, np.uint8)


@contextmanager
def spilled(content: bytes) -> Iterator[Path | None]:
    """A passing file for the model runtime to map; None if the content is small or the disk full.

    The runtime works on its own rearranged copy of the weights, but insists on keeping the
    original. Mapped from a file, that need not stay in memory.
    """
    with ExitStack() as stack:
        path = None
        if len(content) >= _SPILL_FROM_BYTES:
            try:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="bearingwatch-"))
                (path := Path(folder) / "network.tflite").write_bytes(content)
            except OSError:
                path = None
        yield path


def release_pages(path: Path) -> None:
    """Of a file that this process has mapped. Whatever is needed again is read again."""
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        if f"/{path.parent.name}/" in line:
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            length = ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), length, mmap.MADV_DONTNEED)
