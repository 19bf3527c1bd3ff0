"""Sorts unlabelled recordings into clusters, as a first draft of their labels."""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_score

from agent.models.state_inputs import PAPER_WIDTH
from firmware_bridge.errors import InputError
from firmware_bridge.source import Floats
from trainer.health.windows import evenly
from trainer.labels import LabelRow, write_labels
from trainer.progress import Progress, silent
from trainer.reports.state_map import MIN_POINTS, StateMap, state_map
from trainer.state.combs import FAULTS, shown_faults
from trainer.state.encoder import Recipe
from trainer.study.corpus import Corpus
from trainer.study.encoders import Learner
from trainer.study.plane import Numbers

MAX_CLUSTERS = 12
_CLUSTERED = 1500
_MAP_POINTS = 900
_LEAST_SILHOUETTE = 0.15
"""Of the inputs. Cutting up one cloud of noise scores well under this."""
_AS_GOOD = 0.85
"""Of the best silhouette. More clusters are preferred: two are merged by giving them one name."""


@dataclass(frozen=True, slots=True)
class Cluster:
    name: str
    files: tuple[Path, ...]
    """Those that have more measurements here than in any other cluster."""
    measurements: int
    rms_g: float
    kurtosis: float
    spectrum_g: Floats
    """Of the loudest channel. All three are medians."""
    comb: tuple[str, float] | None
    """The fault whose frequencies stand out most often, and in what share of the measurements."""


@dataclass(frozen=True, slots=True)
class Clustering:
    corpus: Corpus
    input: str
    clusters: tuple[Cluster, ...]
    """The quietest first."""
    members: Numbers
    """Each measurement's place in `clusters`."""
    map: StateMap | None
    mixed: dict[Path, float]
    """Files that span several clusters, and the share of each that lies in its own."""

    def write_draft(self, report: Path) -> Path:
        """A labels CSV beside the report, under the first name that is free."""
        names = (f"{report.stem}-labels{f'-{n}' if n > 1 else ''}.csv" for n in count(1))
        draft = next(p for p in map(report.with_name, names) if not p.is_symlink() | p.exists())
        labels = {path: cluster.name for cluster in self.clusters for path in cluster.files}
        paths = dict.fromkeys(self.corpus.paths)
        write_labels(draft, [LabelRow(path, labels[path]) for path in paths if path in labels])
        return draft


def study_clusters(
    corpus: Corpus, recipe: Recipe, seed: int, progress: Progress = silent
) -> Clustering:
    if len(corpus.files) < MIN_POINTS:
        raise InputError(
            f"the recordings hold {len(corpus.files)} measurement(s) of a running machine, and a"
            f" map needs {MIN_POINTS}. Name more recordings, or pass a shorter --seconds."
        )
    name = recipe.input
    if name == "auto":
        name = "envelope" if "envelope" in corpus.inputs else "spectrum"
    views, rng = corpus.inputs[name], np.random.default_rng(seed)
    learner = Learner(name, views, np.zeros(len(views), np.intp), recipe, rng)
    codes = learner.encoder("SDAE")(views[:, 0])
    progress(0.5)
    found = cluster(codes, views[:, 0])
    loudness = [np.median(corpus.rms_g[found == each]) for each in range(found.max() + 1)]
    members = np.argsort(np.argsort(loudness))[found]
    progress(0.6)

    votes = np.zeros((len(corpus.paths), len(loudness)), np.intp)
    np.add.at(votes, (corpus.files, members), 1)
    homes = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    clusters = [_describe(corpus, members, homes, number) for number in range(len(loudness))]
    mapped = state_map(codes, [clusters[each].name for each in members], seed, _MAP_POINTS)
    mixed = {
        path: float(own.max() / own.sum())
        for path, own in zip(corpus.paths, votes, strict=True)
        if own.max() < own.sum()
    }
    progress(1.0)
    return Clustering(corpus, name, tuple(clusters), members, mapped, mixed)


def cluster(codes: Floats, rows: Floats) -> Numbers:
    """Ward's clustering of the codes, numbered from 0.

    The inputs judge where to cut the tree, since an encoder can draw structure into mere noise.
    """
    picks = evenly(len(codes), _CLUSTERED)
    tree, distances = ward(codes[picks]), squareform(pdist(rows[picks]))
    chosen = np.zeros(len(picks), np.intp)
    cuts = [fcluster(tree, n, "maxclust") - 1 for n in range(2, MAX_CLUSTERS + 1)]
    cuts = [cut for cut in cuts if 1 <= cut.max() < len(picks) / 2]
    scores = [silhouette_score(distances, cut, metric="precomputed") for cut in cuts]
    for cut, score in zip(cuts, scores, strict=True):
        if score >= max(_LEAST_SILHOUETTE, _AS_GOOD * max(scores)):
            chosen = cut
    centres = np.array([codes[picks[chosen == n]].mean(axis=0) for n in range(chosen.max() + 1)])
    members: Numbers = np.square(codes[:, None] - centres).sum(axis=2).argmin(axis=1)
    members[picks] = chosen
    return members


def _describe(corpus: Corpus, members: Numbers, homes: Numbers, number: int) -> Cluster:
    own = members == number
    spectra = corpus.inputs["spectrum"][own, 0].reshape(own.sum(), -1, PAPER_WIDTH)
    spectra_g = np.exp(np.median(spectra, axis=0))
    comb = None
    if corpus.shows_combs:
        by_channel = np.split(corpus.inputs["envelope"][own, 0], len(corpus.channels), axis=1)
        shown = Counter((c, f) for c, rows in enumerate(by_channel) for f in shown_faults(rows))
        times, fault = max(((n, f) for (_, f), n in shown.items() if f >= 0), default=(0, 0))
        comb = (FAULTS[fault], times / len(spectra)) if times else None
    return Cluster(
        name=f"cluster_{number + 1}",
        files=tuple(corpus.paths[file] for file in np.flatnonzero(homes == number)),
        measurements=len(spectra),
        rms_g=float(np.median(corpus.rms_g[own])),
        kurtosis=float(np.median(corpus.kurtosis[own])),
        spectrum_g=spectra_g[np.square(spectra_g).sum(axis=1).argmax()],
        comb=comb,
    )
