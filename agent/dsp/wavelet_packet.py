"""Energy in the bands of a three-level db4 wavelet packet, as two matrix products."""

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.source import Floats

LEVELS = 3
BANDS = 2**LEVELS
DB4_LOW_PASS = np.array(
    [
        0.2303778133088965,
        0.7148465705529157,
        0.6308807679298589,
        -0.027983769416859854,
        -0.18703481171909309,
        0.030841381835560764,
        0.0328830116668852,
        -0.010597401785069032,
    ]
)
_BLOCK = 64
LEAD = (len(DB4_LOW_PASS) // 2 - 1) * (BANDS - 1)
"""Samples that the filters reach to either side of a block."""


def _block_filters() -> tuple[Floats, Floats]:
    """Matrices that take a block, and the start of the next, to the block's coefficients.

    Three rounds of filtering and halving equal one 50-tap filter a band, applied at every eighth
    sample. Halving a high band mirrors it, so the children of every second node swap places.
    """
    low, high = DB4_LOW_PASS, DB4_LOW_PASS[::-1] * (-1) ** np.arange(len(DB4_LOW_PASS))
    filters: list[NDArray[np.floating]] = [np.ones(1)]
    for level in range(LEVELS):
        spacing = np.eye(2**level)[0]
        pair = [np.trim_zeros(np.kron(taps, spacing)) for taps in (low, high)]
        filters = [
            np.convolve(parent, child)
            for place, parent in enumerate(filters)
            for child in (pair[::-1] if place % 2 else pair)
        ]
    taps = np.array(filters).T
    matrix = np.zeros((_BLOCK + 2 * LEAD, _BLOCK), np.float32)
    for start in range(0, _BLOCK, BANDS):
        matrix[start : start + len(taps), start : start + BANDS] = taps
    return matrix[:_BLOCK], matrix[_BLOCK:]


_OWN_BLOCK, _NEXT_BLOCK = _block_filters()
_TO_NODES = np.hstack(
    [np.repeat(np.eye(2**level), BANDS >> level, axis=0) for level in range(1, LEVELS + 1)]
)


def band_energies(windows: Floats) -> Floats:
    """(n, samples) to (n, 8), lowest band first. Windows wrap round, and hold whole blocks."""
    count, length = windows.shape
    wrapped = np.concatenate([windows[:, -LEAD:], windows, windows[:, : _BLOCK - LEAD]], axis=1)
    blocks = wrapped.reshape(-1, _BLOCK)
    coefficients = blocks @ _OWN_BLOCK
    coefficients[:-1] += blocks[1:, : 2 * LEAD] @ _NEXT_BLOCK
    coefficients *= coefficients
    # Each window's last block only lends its samples to the one before.
    squares = coefficients.reshape(count, -1, BANDS)[:, : length // BANDS]
    energies: Floats = np.ones(length // BANDS, np.float32) @ squares
    return energies


def node_shares(energies: NDArray[np.float64]) -> NDArray[np.float64]:
    """(n, 8) band energies to the shares of the 2 + 4 + 8 nodes, (n, 14).

    The transform is orthogonal, so a node holds the energy of its two children.
    """
    shares: NDArray[np.float64] = (energies / energies.sum(axis=1, keepdims=True)) @ _TO_NODES
    return shares
