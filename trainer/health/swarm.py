"""Particle-swarm search for the network's shape and the length of its training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from trainer.health.network import Design
from trainer.progress import Progress, silent

ITERATIONS = (500, 1000, 1250, 2000, 2500, 4000, 5000, 6250, 10_000, 12_500)
PAPER_DESIGNS = (Design((100, 50, 20, 10), 3, 5000), Design((15, 7), 3, 5000))
"""The shape that the paper used, and the middle of the range that it says it searched."""

# A position is the depth, four widths, the rounds and a place in ITERATIONS.
_LOWEST = np.array([2, 12, 6, 6, 5, 1, 0])
_HIGHEST = np.array([4, 100, 50, 25, 10, 7, len(ITERATIONS) - 1])
_INERTIA, _PULL = 0.7, 1.5


@dataclass(frozen=True, slots=True)
class Search:
    winner: Design
    history: tuple[float, ...]
    """The lowest loss so far, after each generation."""
    trials: tuple[tuple[Design, float], ...]
    """Every design that was tried, with its loss."""


def search(
    loss: Callable[[Design], float],
    particles: int,
    generations: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Search:
    """Two of the particles start at the paper's shapes, and the others anywhere."""
    trials: list[tuple[Design, float]] = []

    @cache
    def judge(design: Design) -> float:
        trials.append((design, loss(design)))
        return trials[-1][1]

    positions = rng.uniform(_LOWEST, _HIGHEST, (particles, len(_LOWEST)))
    positions[: len(PAPER_DESIGNS)] = [_position(design) for design in PAPER_DESIGNS]
    velocities = rng.uniform(-0.25, 0.25, positions.shape) * (_HIGHEST - _LOWEST)
    best_positions, best_losses = positions.copy(), np.full(particles, np.inf)
    history = []
    for generation in range(generations):
        for particle, position in enumerate(positions):
            if (value := judge(_design(position))) < best_losses[particle]:
                best_positions[particle], best_losses[particle] = position, value
            progress((generation + (particle + 1) / particles) / generations)
        leader = best_positions[best_losses.argmin()]
        history.append(float(best_losses.min()))
        own, shared = _PULL * rng.random((2, *positions.shape))
        velocities *= _INERTIA
        velocities += own * (best_positions - positions) + shared * (leader - positions)
        positions = (positions + velocities).clip(_LOWEST, _HIGHEST)
    return Search(_design(leader), tuple(history), tuple(trials))


def _design(position: NDArray[np.float64]) -> Design:
    depth, *widths, rounds, place = (round(value) for value in position.tolist())
    return Design(tuple(widths[:depth]), rounds, ITERATIONS[place])


def _position(design: Design) -> list[int]:
    depth = len(design.hidden)
    widths = [*design.hidden, *_LOWEST[1 + depth : 5]]
    return [depth, *widths, design.rounds, ITERATIONS.index(design.iterations)]
