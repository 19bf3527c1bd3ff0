"""Short forms of `python -m benchmarks.states`, with the shipped defaults."""

import numpy as np
import pytest

from benchmarks import states
from benchmarks.data import CWRU_READ
from trainer.state.options import StateOptions


@pytest.fixture
def judge(data):
    judge = states.Judge(StateOptions(), seed=0)
    yield judge
    assert np.mean(judge.agreements) >= 0.99, "int8 must give the float encoder's label"


@pytest.fixture(scope="module")
def cwru(data):
    return states.load_rig("cwru", CWRU_READ)


def test_bearings_that_training_never_saw_are_labelled(judge, cwru):
    figures = states.unseen_bearings(judge, cwru, ["007"])
    assert figures["balanced accuracy"] >= 0.9
    assert figures["clear measurements called unknown"] <= 0.1
    assert figures["healthy measurements called a fault (count)"] == 0


def test_a_fault_type_left_out_of_training_is_unknown(judge, cwru):
    assert states.left_out_types(judge, cwru, ["inner_race"])["unknown, inner_race"] >= 0.8


def test_held_out_codes_form_clusters_under_the_papers_split(judge, cwru):
    assert states.paper_split(judge, cwru)["t-SNE silhouette, three faults"] >= 0.64


def test_healthy_files_alone_name_the_outer_race_of_the_ims_run(judge):
    figures = states.ims_life(judge, step=2)
    assert figures["normal in files 251-532"] >= 0.99
    assert figures["outer_race in files 550-950"] >= 0.9
