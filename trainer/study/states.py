"""Compares inputs and encoders on labelled recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agent.models.regimes import squared_distances
from agent.models.state import NORMAL
from firmware_bridge.errors import InputError
from trainer.labels import LabelRow
from trainer.progress import Progress, silent
from trainer.state.encoder import Recipe
from trainer.state.examples import LabelledRecording
from trainer.state.fitting import MAX_STATES
from trainer.state.folds import split
from trainer.study.corpus import Corpus
from trainer.study.encoders import METHODS, Learner, Method
from trainer.study.plane import Doubles, Numbers, Plane, equal_shares

Mask = NDArray[np.bool_]

_LEARNT_POINTS, _NEW_POINTS = 160, 90
_LEAST_MEASUREMENTS = 5
"""Of each state. The paper tests one in five."""
_STATES_LEFT_OUT = 4


@dataclass(frozen=True, slots=True, eq=False)
class Test:
    """One encoder on examples that it did not learn from."""

    plane: Plane
    mapped: Numbers
    """The true states of the plane's new points."""
    truth: Numbers
    """Those of all tested examples."""
    nearest: Numbers
    """The state of the nearest learnt code. This rule lets a state be several clouds."""


@dataclass(frozen=True, slots=True)
class Score:
    """Means over the states, so that a rare one counts as much as a common one."""

    accuracy: float
    """In code space."""
    silhouette: float
    plane_accuracy: float
    """By the paper's test."""

    @classmethod
    def of(cls, tests: Sequence[Test]) -> "Score":
        truth = np.concatenate([test.truth for test in tests])
        mapped = np.concatenate([test.mapped for test in tests])
        verdicts = np.concatenate([test.plane.verdicts for test in tests])
        silhouettes = np.concatenate([test.plane.silhouettes(test.mapped) for test in tests])
        return cls(
            accuracy=_balanced(np.concatenate([test.nearest for test in tests]) == truth, truth),
            silhouette=_balanced(silhouettes, mapped),
            plane_accuracy=_balanced(verdicts == mapped, mapped),
        )


@dataclass(frozen=True)
class Variant:
    input: str
    method: Method
    folds: tuple[Test, ...]
    """Groups or files held out; none if a state cannot spare any."""
    leaky: Test
    """The paper's split: a fifth of the measurements, drawn at random."""

    @property
    def tests(self) -> tuple[Test, ...]:
        """The most honest that there are."""
        return self.folds or (self.leaky,)

    @cached_property
    def score(self) -> Score:
        return Score.of(self.tests)

    @cached_property
    def leaky_score(self) -> Score:
        return Score.of([self.leaky])

    def rank(self) -> tuple[float, float]:
        """By accuracy in whole percent, then by silhouette."""
        return round(self.score.accuracy, 2), self.score.silhouette


@dataclass(frozen=True, slots=True)
class Candidates:
    """The paper's test on some samples. Both arrays have the states, and last a new state."""

    name: str
    silhouettes: Doubles
    """The mean overall silhouette under each candidate; NaN for a state that was not learnt."""
    shares: Doubles
    """Of the samples, what each candidate won."""

    @classmethod
    def of(cls, name: str, scores: Doubles) -> "Candidates":
        votes = np.bincount(np.nanargmax(scores, axis=1), minlength=scores.shape[1])
        return cls(name, scores.mean(axis=0), votes / len(scores))


@dataclass(frozen=True, slots=True)
class StateStudy:
    corpus: Corpus
    states: tuple[str, ...]
    recipe: Recipe
    split: str
    """What the folds held out, in a sentence or two."""
    by_bearing: bool
    """No bearing is on both sides of a fold."""
    variants: tuple[Variant, ...]
    winner: Variant
    held_out: tuple[Candidates, ...]
    """The winner's test of each state's held-out samples."""
    strangers: tuple[Candidates, ...]
    """Of states that it was fitted without, one at a time."""
    new_files: tuple[Candidates, ...]


def study_states(
    corpus: Corpus,
    rows: Sequence[LabelRow],
    recipe: Recipe,
    seed: int,
    progress: Progress = silent,
) -> StateStudy:
    """Files of the corpus that `rows` do not name are new samples."""
    labelled = {row.path: row for row in rows if row.path not in corpus.left_out}
    names = sorted({row.label for row in labelled.values()}, key=lambda n: (n != NORMAL, n))
    numbers = [names.index(labelled[p].label) if p in labelled else -1 for p in corpus.paths]
    bench = _Bench(corpus, np.array(numbers, np.intp)[corpus.files], tuple(names), recipe, seed)
    bench.check()
    folds, description = _folds(corpus, labelled)
    splits = [*folds[: recipe.folds], bench.random_fifth()]
    inputs = [name for name in corpus.inputs if recipe.input in ("auto", name)]

    tests: dict[tuple[str, Method], list[Test]] = {}
    for name in inputs:
        for tested in splits:
            learnt = bench.known & ~tested
            learner = bench.learner(name, learnt)
            for method in METHODS:
                done = sum(map(len, tests.values()))
                progress(0.9 * done / (len(inputs) * len(splits) * len(METHODS)))
                test = bench.test(learner, method, tested, bench.labels)
                tests.setdefault((name, method), []).append(test)
    variants = [Variant(*key, tuple(each[:-1]), each[-1]) for key, each in tests.items()]
    winner = max(variants, key=Variant.rank)

    scores = np.concatenate([test.plane.candidate_scores for test in winner.tests])
    mapped = np.concatenate([test.mapped for test in winner.tests])
    study = StateStudy(
        corpus=corpus,
        states=bench.states,
        recipe=recipe,
        split=description,
        by_bearing=bool(folds) and all(row.group for row in labelled.values()),
        variants=tuple(variants),
        winner=winner,
        held_out=tuple(Candidates.of(names[n], scores[mapped == n]) for n in np.unique(mapped)),
        strangers=bench.strangers(winner),
        new_files=bench.new_files(winner),
    )
    progress(1.0)
    return study


@dataclass(frozen=True, slots=True)
class _Bench:
    corpus: Corpus
    labels: Numbers
    """For each measurement its place in `states`, or -1 in a new file."""
    states: tuple[str, ...]
    recipe: Recipe
    seed: int

    @property
    def known(self) -> Mask:
        return self.labels >= 0

    def check(self) -> None:
        if not 2 <= len(self.states) <= MAX_STATES:
            raise InputError(
                f"the labels name {len(self.states)} state(s) of a running machine, and a study"
                f" compares 2 to {MAX_STATES}. Correct them, or study the files without --labels."
            )
        counts = np.bincount(self.labels[self.known])
        if counts.min() < _LEAST_MEASUREMENTS:
            raise InputError(
                f"`{self.states[counts.argmin()]}` has {counts.min()} measurement(s) in the study,"
                f" and a state needs {_LEAST_MEASUREMENTS}. Label more recordings so, pass a"
                " shorter --seconds, or leave those rows out."
            )

    def random_fifth(self) -> Mask:
        rng, tested = np.random.default_rng(self.seed), np.zeros(len(self.labels), bool)
        for state in range(len(self.states)):
            own = np.flatnonzero(self.labels == state)
            tested[rng.choice(own, len(own) // _LEAST_MEASUREMENTS, replace=False)] = True
        return tested

    def learner(self, name: str, learnt: Mask) -> Learner:
        views, rng = self.corpus.inputs[name][learnt], np.random.default_rng(self.seed)
        return Learner(name, views, self.labels[learnt], self.recipe, rng)

    def test(self, learner: Learner, method: Method, tested: Mask, kinds: Numbers) -> Test:
        """`kinds` sorts the measurements, and each kind gets an equal share of the map."""
        encode, truth, labels = learner.encoder(method), kinds[tested], learner.labels
        learnt = encode(learner.views[:, 0])
        codes = encode(self.corpus.inputs[learner.input][tested, 0])
        shown, mapped = equal_shares(labels, _LEARNT_POINTS), equal_shares(truth, _NEW_POINTS)
        plane = Plane.of(learnt[shown], labels[shown], codes[mapped], len(self.states), self.seed)
        nearest = labels[squared_distances(codes, learnt).argmin(axis=1)]
        return Test(plane, truth[mapped], truth, nearest)

    def strangers(self, variant: Variant) -> tuple[Candidates, ...]:
        """It takes two states to learn from, besides the one left out."""
        faults = [number for number, name in enumerate(self.states) if name != NORMAL]
        found = []
        for state in faults[:_STATES_LEFT_OUT] if len(self.states) > 2 else ():
            tested = self.labels == state
            learner = self.learner(variant.input, self.known & ~tested)
            plane = self.test(learner, variant.method, tested, self.labels).plane
            found.append(Candidates.of(self.states[state], plane.candidate_scores))
        return tuple(found)

    def new_files(self, variant: Variant) -> tuple[Candidates, ...]:
        if self.known.all():
            return ()
        learner = self.learner(variant.input, self.known)
        test = self.test(learner, variant.method, ~self.known, self.corpus.files)
        scores, paths = test.plane.candidate_scores, self.corpus.paths
        return tuple(
            Candidates.of(paths[file].name, scores[test.mapped == file])
            for file in np.unique(test.mapped)
        )


def _folds(corpus: Corpus, labelled: Mapping[Path, LabelRow]) -> tuple[list[Mask], str]:
    """As `train` would deal them."""
    rows = labelled.values()
    plan = split((), [LabelledRecording(row.label, row.group, str(row.path), ()) for row in rows])
    group_of = {path: part.group for path, part in zip(labelled, plan.parts, strict=False)}
    groups = np.array([group_of.get(path, -1) for path in corpus.paths])[corpus.files]
    return [np.isin(groups, list(fold.tested)) for fold in plan.folds], plan.description


def _balanced(values: Mask | Doubles, states: Numbers) -> float:
    return float(np.mean([values[states == state].mean() for state in np.unique(states)]))
