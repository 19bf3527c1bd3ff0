"""The t-SNE map of codes, and its silhouette."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

MIN_POINTS = 8


@dataclass(frozen=True, slots=True)
class StateMap:
    points: NDArray[Any]
    """(examples, 2)."""
    labels: NDArray[np.str_]

    @property
    def silhouette(self) -> float | None:
        """From -1 to 1: how well the labels keep apart on the map. None with a single label."""
        if not 1 < len(set(self.labels)) < len(self.labels):
            return None
        return float(silhouette_score(self.points, self.labels))

    def draw(self, axes: Axes, colours: Mapping[str, str]) -> dict[str, str]:
        """Returns the legend: those of `colours` that are on the map."""
        legend = {name: colour for name, colour in colours.items() if name in self.labels}
        for name, colour in legend.items():
            x, y = self.points[self.labels == name].T
            axes.scatter(x, y, s=16, color=colour, alpha=0.75, linewidths=0)
        axes.set(xticks=[], yticks=[], xmargin=0.05)
        axes.spines[:].set(visible=True, color="#dde3e9")
        return legend


def state_map(
    codes: NDArray[Any], labels: Sequence[str], seed: int, max_points: int = 400
) -> StateMap | None:
    """Maps (examples, code); None if there is too little to map.

    Beyond `max_points`, every label keeps an equal share of evenly spaced examples.
    """
    names = np.array(labels, dtype=np.str_)
    if len(names) > max_points:
        share = max(max_points // len(set(labels)), 1)
        members = [np.flatnonzero(names == name) for name in sorted(set(labels))]
        kept = np.concatenate(
            [m[np.linspace(0, len(m) - 1, min(share, len(m)), dtype=int)] for m in members]
        )
        codes, names = codes[kept], names[kept]
    if len(names) < MIN_POINTS or not np.ptp(codes, axis=0).any():
        return None
    tsne = TSNE(perplexity=min(30, (len(names) - 1) / 3), max_iter=500, random_state=seed)
    with threadpool_limits(1):  # on so few points, more threads only wait for each other
        return StateMap(tsne.fit_transform(codes), names)
