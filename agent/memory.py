"""Keeps the analysis from handing its memory back to the kernel after every measurement."""

import numpy as np

_WORKING_BYTES = 16 * 2**20


def keep_working_memory() -> None:
    """Call it after the models are loaded, so that what loading needs is still handed back.

    glibc trims the heap as soon as a little of it is free, and the next measurement then spends a
    third of its time on page faults. Once a large block has been freed, it keeps twice that much
    (see M_MMAP_THRESHOLD in mallopt(3)). The block is never touched, so it takes no memory.
    """
    np.empty(_WORKING_BYTES, np.uint8)
