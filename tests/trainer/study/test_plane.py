import numpy as np
import pytest
from sklearn.metrics import silhouette_samples, silhouette_score

from trainer.study.plane import Plane, equal_shares

CENTRES = np.array([[0, 0], [10, 0], [0, 10]])


def plane_with(new, counts=(12, 12, 12)):
    labels = np.repeat(np.arange(3), counts)
    learnt = CENTRES[labels] + np.random.default_rng(0).normal(size=(len(labels), 2))
    return Plane(learnt, labels, np.array(new, float), states=3)


def test_each_candidate_scores_the_overall_silhouette_of_the_map():
    plane = plane_with([[1, 1], [6, 3], [-40, 25]])
    for point, scores in zip(plane.new, plane.candidate_scores, strict=True):
        points = np.vstack([plane.learnt, point])
        expected = [silhouette_score(points, [*plane.labels, label]) for label in range(4)]
        assert scores == pytest.approx(expected)


def test_a_held_out_silhouette_is_that_of_the_point_alone_among_the_learnt():
    plane, truth = plane_with([[1, 1], [1, 1.1], [9, 1]]), np.array([2, 2, 1])
    expected = [
        silhouette_samples(np.vstack([plane.learnt, point]), [*plane.labels, label])[-1]
        for point, label in zip(plane.new, truth, strict=True)
    ]
    assert plane.silhouettes(truth) == pytest.approx(expected)
    assert expected[0] < 0 < expected[2]


@pytest.mark.parametrize("counts", [(12, 12, 12), (3, 40, 40)])
def test_a_point_joins_its_cloud_and_a_far_one_is_a_new_state(counts):
    assert plane_with([*CENTRES + 0.8, [90, 90]], counts).verdicts.tolist() == [0, 1, 2, 3]


def test_a_state_that_was_not_learnt_is_no_candidate():
    plane = plane_with([[10, 0]], counts=(12, 0, 12))
    assert np.isnan(plane.candidate_scores[0]).tolist() == [False, True, False, False]
    assert plane.verdicts[0] != 1


def test_a_common_label_does_not_crowd_a_rare_one_off_the_map():
    labels = np.repeat([0, 1], [1000, 7])
    assert np.bincount(labels[equal_shares(labels, 40)]).tolist() == [20, 7]
