"""A channel is its position in the signal, whatever the config calls it."""

from tests.support.agent import Agent, write_config
from tests.support.broker import Broker


def configure(folder, broker, names, recording, **tables):
    source = {"kind": "replay", "files": [recording], "speed": 0}
    channels = [{"name": name} for name in names]
    return write_config(folder, broker.port, source=source, channel=channels, **tables)


def play(config):
    with Agent(config) as agent:
        assert agent.wait() == 0


def test_a_renamed_channel_keeps_its_alarm_and_leaves_none_behind(pump, tmp_path):
    with Broker(tmp_path) as broker:
        device = {"model": pump.bundle}
        play(configure(tmp_path, broker, ["de", "nde"], pump.life, device=device))
        play(configure(tmp_path, broker, ["drive-end", "nde"], pump.healthy, device=device))
        retained = broker.subscribe()
        assert retained.wait_for("/drive-end/reading")["standing"] == "alarm"
        assert retained.wait_for("/de/reading")["standing"] is None


def test_a_renamed_channel_goes_on_relearning(cli, pump, tmp_path):
    with Broker(tmp_path) as broker:
        config = configure(tmp_path, broker, ["de", "nde"], pump.healthy)
        assert cli("deploy", config, pump.bundle).returncode == 0
        assert cli("relearn", config, "--channels", "nde").returncode == 0
        play(configure(tmp_path, broker, ["de", "fan"], pump.healthy))
        retained = broker.subscribe()
        assert retained.wait_for("/de/reading")["standing"] == "normal"
        assert retained.wait_for("/fan/reading")["standing"] is None
        assert "fan" in cli("status", config).stdout
