"""What a release wrote must open whole in every later one. The samples are never regenerated.

Each folder is the data folder of a simulated pump that learned, got a model and failed, with no
broker to take its readings.
"""

import json
import shutil
from pathlib import Path

import pytest

from agent.commissioning.baseline import baseline_files
from agent.config import load_config
from firmware_bridge.recordings import ReadOptions
from tests.support.agent import Agent, write_config
from tests.support.broker import Broker, wait_until
from trainer.inputs import load_inputs


@pytest.fixture(params=["0.1.0"])
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / request.param, tmp_path / "device")


def test_a_bundle_gives_the_verdict_that_it_gave(cli, folder):
    done = cli("analyze", folder / "failed.flac", "--model", folder / "data/model.bundle", "--json")
    last = json.loads(done.stdout.splitlines()[-1])
    assert (last["level"], last["fault"], last["state"]) == ("alarm", "outer_race", "outer_race")
    assert last["health"] == pytest.approx(0.178, abs=0.005)


def test_a_baseline_opens_with_its_speed_and_bearing(folder):
    config = load_config(write_config(folder))
    baseline, _ = load_inputs(baseline_files(config), [], ReadOptions(), config.monitor_setup())
    scope = baseline.scope
    assert (len(baseline.measurements), scope.rpm, scope.seconds) == (20, 2970, 0.5)
    assert scope.channels[0].orders.bpfo == pytest.approx(3.585, abs=1e-3)


def test_a_store_hands_over_its_backlog_its_count_and_its_alarm(folder):
    with Broker(folder) as broker:
        subscriber = broker.subscribe()
        with Agent(write_config(folder, broker.port)):
            now = subscriber.wait_for("/de/reading", seq=10)
            subscriber.wait_for("/event", to="alarm", historical=True)
            wait_until(lambda: len(subscriber.history()) + len(subscriber.readings()) >= 10)
    assert now["standing"] == "alarm"
    heard = {(each["epoch"], each["seq"]) for each in subscriber.history() + subscriber.readings()}
    assert heard >= {(now["epoch"], seq) for seq in range(1, 11)}
